from .api import assert_agrees, check, validate
from .comparison.api import compare
from .comparison.engines import Task, register_engine
from .testing import assert_matches, r_answer

__all__ = ["Task", "assert_agrees", "assert_matches", "check", "compare", "r_answer", "register_engine", "validate"]
