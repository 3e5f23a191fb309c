"""Sphinx's settings. The site loads nothing from the web, and its search works from disk."""

project = "surgest"
extensions = ["myst_parser"]
# index.rst includes it.
exclude_patterns = ["README.md"]
myst_heading_anchors = 4
# Most blocks are output or tables, which no lexer should guess at.
highlight_language = "text"
suppress_warnings = ["misc.highlighting_failure"]
html_theme = "furo"
html_title = "The surgest manual"
# A page that is opened from disk may not fetch the others for their excerpts.
html_show_search_summary = False
html_copy_source = False
html_show_copyright = False
