"""The choice of a matcher for each image or embedding column."""

from collections.abc import Iterable

from heldout.similarity.content import ContentMatcher
from heldout.similarity.embeddings import EmbeddingMatcher
from heldout.tables.table import Table


def build_content_matchers(table: Table, columns: Iterable[str]) -> list[ContentMatcher]:
    matchers: list[ContentMatcher] = []
    for name in columns:
        if table.get_modality(name) == "embedding":
            matchers.append(EmbeddingMatcher(table, name))
        elif table.get_modality(name) == "image":
            from heldout.similarity.images.matcher import ImageMatcher  # Imports Pillow.

            matchers.append(ImageMatcher(table, name))
    return matchers
