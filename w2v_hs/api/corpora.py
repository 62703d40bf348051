"""Jobs that read a corpus without training: counting words and finding phrases."""

import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from w2v_hs.errors import SettingsError
from w2v_hs.items.model import untrained
from w2v_hs.machine import thread_count
from w2v_hs.model.spelling import Phrase, Rules, Spelling
from w2v_hs.progress import Callback, ignore, unfailing
from w2v_hs.settings import (
    CONNECTORS,
    MAX_CONNECTORS,
    PHRASE_THRESHOLD,
    Settings,
    StrPath,
    check_number,
    given_only,
)
from w2v_hs.storage.lists import read_phrases, write_phrases, write_vocabulary
from w2v_hs.storage.outputs import check_writable
from w2v_hs.storage.reader import Reader, Reading
from w2v_hs.storage.streams import is_stream, paths_among
from w2v_hs.storage.table_writer import check_table_name
from w2v_hs.text.blocks import Source
from w2v_hs.text.counting import Census
from w2v_hs.text.phrases import Collocation, learn_phrases
from w2v_hs.text.prose import fit_spelling, tokenizer_for
from w2v_hs.text.sources import Corpus, open_source
from w2v_hs.text.spool import Spool
from w2v_hs.text.tokens import TokenStream
from w2v_hs.trees.building import huffman_tree

Phrases = StrPath | Iterable[Collocation | Sequence[str]]


def vocab(
    corpus: Corpus,
    *,
    output: StrPath | None = None,
    codes: bool = False,
    phrases: Phrases | None = None,
    preset: str = "text",
    min_count: int | None = None,
    max_vocab: int | None = None,
    lowercase: bool | None = None,
    tokenizer: str | None = None,
    collapse_repeats: bool | None = None,
    threads: int | None = None,
    progress: Callback = ignore,
    **reading: Unpack[Reading],
) -> dict[str, int]:
    """The words that `train` would keep, with their counts, most frequent first.

    `output` gets "word count" lines, followed by the word's Huffman code if `codes`.
    """
    given = given_only(lowercase=lowercase, tokenizer=tokenizer, collapse_repeats=collapse_repeats)
    model, given = untrained(given | given_only(preset=preset, min_count=min_count, max_vocab=max_vocab))
    source = _checked_source(corpus, Reader(**reading), output, paths_among(phrases))
    listed = phrase_list(phrases, model.spelling)
    tokenizer = tokenizer_for(source.preview())
    settings = model.settings = fit_spelling(model.settings, tokenizer, given, "--phrases" * bool(listed))
    rules = replace(model.rules, phrases=listed)
    census = Census.of(TokenStream(source, rules, thread_count(threads)), unfailing(progress))
    vocabulary = census.vocabulary(settings.min_count, settings.max_vocab)
    if output is not None:
        write_vocabulary(Path(output), vocabulary, huffman_tree(vocabulary.counts).codes() if codes else None)
    return dict(zip(vocabulary.words, vocabulary.counts.tolist(), strict=True))


def phrases(
    corpus: Corpus,
    *,
    output: StrPath | None = None,
    passes: int = 1,
    min_count: int = Settings.min_count,
    threshold: float = PHRASE_THRESHOLD,
    connectors: str | Iterable[str] = CONNECTORS,
    lowercase: bool | None = None,
    tokenizer: str | None = None,
    threads: int | None = None,
    progress: Callback = ignore,
    **reading: Unpack[Reading],
) -> list[Collocation]:
    """Words that belong together, best first. Give the list or the `output` file to `train(phrases=...)`.

    A phrase needs `min_count` occurrences and a score of `threshold`, from 0 for chance to 1 for words that
    are never apart. One or two `connectors` may stand inside, as in "gulf of mexico". Further `passes` find
    longer phrases.
    """
    given = given_only(min_count=min_count, lowercase=lowercase, tokenizer=tokenizer)
    settings, passes = Settings(**given), check_number("passes", passes, 1, 10)
    threshold = check_number("threshold", threshold, -1, 1, float)
    source = _checked_source(corpus, Reader(**reading), output, [])
    settings = fit_spelling(settings, tokenizer_for(source.preview()), given, "")
    spelling, progress = Spelling(settings.tokenizer, settings.lowercase), unfailing(progress)
    listed = connectors.replace(",", " ").split() if isinstance(connectors, str) else connectors
    if len(links := list(dict.fromkeys(map(spelling.fold, listed)))) > MAX_CONNECTORS:
        raise SettingsError(f"--connectors takes up to {MAX_CONNECTORS} words.")
    folder = None if output is None or is_stream(Path(output)) else Path(output).absolute().parent
    with closing(Spool(folder)) as spool:
        census = Census.of(TokenStream(source, Rules(spelling), thread_count(threads)), progress, spool)
        census.check_has_words()
        found = learn_phrases(census, spool, passes, min_count, threshold, links, progress)
    if output is not None:
        write_phrases(Path(output), found)
    return found


def phrase_list(phrases: Phrases | None, spelling: Spelling) -> list[Phrase]:
    if isinstance(phrases, str | os.PathLike):
        return read_phrases(Path(phrases), spelling)
    given = [phrase.words if isinstance(phrase, Collocation) else phrase for phrase in phrases or ()]
    split = [tuple(spelling.split(own if isinstance(own, str) else " ".join(own))) for own in given]
    if any(len(phrase) < 2 for phrase in split):
        raise SettingsError("Each phrase needs two or more words.")
    return list(dict.fromkeys(split))


def _checked_source(corpus: Corpus, reader: Reader, output: StrPath | None, others: list[Path]) -> Source:
    source = open_source(corpus, reader, others)
    for path in paths_among(output):
        check_table_name(path)
        check_writable(path, [*source.files, *others])
    return source
