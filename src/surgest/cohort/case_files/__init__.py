"""Reading and checking the files that the case table names, with a module for each kind."""
