# The public names. `__init__.py` reads this file, and imports each one when it is first used.
from . import plots as plots
from .core.errors import FitWarning as FitWarning
from .core.errors import InputError as InputError
from .curves.aalen_johansen import aalen_johansen as aalen_johansen
from .curves.event_rate import event_rate as event_rate
from .curves.gray_test import gray_test as gray_test
from .curves.hazard import hazard as hazard
from .curves.kaplan_meier import kaplan_meier as kaplan_meier
from .curves.logrank import logrank as logrank
from .curves.mean_cumulative import mean_cumulative as mean_cumulative
from .curves.multistate import multistate as multistate
from .curves.nelson_aalen import nelson_aalen as nelson_aalen
from .curves.rmst import rmst as rmst
from .data import datasets as datasets
from .data.files import read_data as read_data
from .data.surv import Surv as Surv
from .metrics.brier import brier as brier
from .metrics.compare_models import compare_models as compare_models
from .metrics.concordance import concordance as concordance
from .metrics.explained_variation import explained_variation as explained_variation
from .metrics.time_error import time_error as time_error
from .models.aalen_additive import aalen_additive as aalen_additive
from .models.aft import aft as aft
from .models.cause_specific_cox import cause_specific_cox as cause_specific_cox
from .models.cox import cox as cox
from .models.fine_gray import fine_gray as fine_gray
from .models.standardize import standardize as standardize
from .sensitivity.censoring_diagnostic import censoring_diagnostic as censoring_diagnostic
from .sensitivity.copula_graphic import copula_graphic as copula_graphic
from .sensitivity.ipcw_kaplan_meier import ipcw_kaplan_meier as ipcw_kaplan_meier
from .sensitivity.peterson_bounds import peterson_bounds as peterson_bounds
from .sensitivity.sensitivity_envelope import sensitivity_envelope as sensitivity_envelope

__version__: str
