"""Host a competition: teams submit entries, which are checked on arrival and meet in scheduled rounds."""
