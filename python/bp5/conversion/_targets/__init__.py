"""How steps and iterations are written, as BP5 or as a tree."""
