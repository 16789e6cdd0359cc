"""One Python file and one R file per method. Files that begin with an underscore are parts that several share."""
