"""Each module here defines SCENARIO, and its file name is the name on the command line."""
