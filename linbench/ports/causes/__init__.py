"""Why two ways of training differ. A cause is named only if its replay gives the numbers."""
