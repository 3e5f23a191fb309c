"""Reading a manuscript pack as its user would."""

import docx
import pandas as pd


def paragraphs(pack):
    return [each.text for each in docx.Document(pack / "manuscript.docx").paragraphs]


def tables(pack):
    """By their titles, without the column that marks simulated data."""
    return {
        caption.read_text().split(". ")[1]: pd.read_csv(path, dtype=str, keep_default_na=False).drop(columns="data")
        for path in sorted(pack.glob("tables/*.csv"))
        for caption in [path.with_name(f"{path.stem}_caption.txt")]
    }


def all_text(pack):
    cells = docx.Document(pack / "manuscript.docx").element.xpath("//w:t/text()")
    files = [path for path in pack.rglob("*") if path.suffix in (".csv", ".txt", ".json")]
    return "\n".join([*cells, *(path.read_text() for path in files)])
