"""The words that a reader of a page can get at."""

import base64

from bs4 import BeautifulSoup


def readable_text(page):
    """Return a page's text, with that of its figures and their tables."""
    soup = BeautifulSoup(page, "html.parser")
    embedded = (link["href"].partition(";base64,")[2] for link in soup.select('[href^="data:"]'))
    return "\n".join([soup.text, *(base64.b64decode(content).decode() for content in embedded)])
