"""The database and files of a run or a tournament."""
