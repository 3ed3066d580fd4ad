"""Parse arguments, call one library function, print the result."""
