"""Public data sets, from their publishers' layouts. Each importer fills a folder and returns its params."""
