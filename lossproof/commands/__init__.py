"""The commands. They parse arguments and print, and import the rest only when they run."""
