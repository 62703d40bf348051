"""Choosing the tokenizer from the text, and cutting scripts that have no spaces."""

import re
from unittest import mock

import pytest
from helpers import LINES, ROOT, TEXT, quick, read, without, write

import w2v_hs
from w2v_hs.model.spelling import Rules, Spelling

PROSE = "".join(f"{line.capitalize()}.\n" for line in LINES[:300])
CHINESE = "我们今天学习中文，他们明天去北京。\n老师喜欢喝茶，学生喜欢咖啡。\n" * 20
SEGMENT = Spelling("segment", lowercase=True)
RAW = {
    "sentences": (PROSE, "words"),
    "lower case": ("well, the mill is old, and so is the weir\n" * 9, "words"),
    "French": ("Bonjour ! Le moulin, dit-il, est vieux ; « très vieux ». Vraiment ?\n" * 9, "words"),
    "Hindi": ("यह किताब अच्छी है। वह घर जाता है।\n" * 9, "words"),
    "Chinese": (CHINESE, "segment"),
    "Chinese chat": ("今天天气很好\n我们去吃饭吧\n" * 9, "segment"),
    "Japanese": ("今日は学校へ行きました。明日は休みです。\n" * 9, "segment"),
    "Thai": ("วันนี้ฉันกินข้าวที่บ้านกับครอบครัว พรุ่งนี้ฉันจะไปโรงเรียนตอนเช้า\n" * 9, "segment"),
    "mixed": (PROSE[:3000] + CHINESE, "segment"),
}
PREPARED = {
    "plain": TEXT,
    "tokenised": "Mr. Gray , of the U.S. Mint , said so .\n" * 9,
    "abbreviations": "mr. gray of acme corp. said so\n" * 9,
    "segmented": "我们 今天 学习 中文 ， 他们 去 中华人民共和国 。\n" * 9,
    "segmented Thai": "วันนี้ ฉัน กิน ข้าว ที่ บ้าน กับ ครอบครัว\n" * 9,
    "code": (ROOT / "w2v_hs" / "machine.py").read_text(),
    "ids": "SKU-17 Sku_9 urn:a:B http://example.org/A,b\n" * 9,
    "tagged": "The/DT mill/NN ,/, said_VERB he_PRON ./.\n" * 9,
    "DNA": "ACGTTA CGTTAG GTTAGC acgtNN\n" * 9,
    "numbers": "1,5 2. 3.25 17, 4\n" * 9,
}


@pytest.mark.parametrize("text, tokenizer", RAW.values(), ids=RAW)
def test_raw_prose_is_read_as_words(text, tokenizer):
    path = write("a.txt", text)
    settings = (model := quick(path)).settings
    assert (settings.tokenizer, settings.lowercase) == (tokenizer, True)
    assert list(w2v_hs.vocab(path, min_count=1)) == model.words


@pytest.mark.parametrize("text", PREPARED.values(), ids=PREPARED)
def test_prepared_text_is_left_alone(text):
    assert set(w2v_hs.vocab(write("a.txt", text), min_count=1)) == set(text.split())


def test_token_lists_and_items_are_left_alone():
    lists = [line.split() for line in PROSE.splitlines()]
    assert set(quick(lists)) == set(quick(write("a.txt", PROSE), preset="items")) == set(PROSE.split())


@pytest.mark.parametrize(
    "options",
    [
        lambda: {"vocab": {"the": 9, "The": 5}},
        lambda: {"phrases": ["the mayor"]},
        lambda: {"init_from": w2v_hs.from_vectors(["the"], [[1] * 8])},
    ],
    ids=["vocab", "phrases", "init_from"],
)
def test_a_list_of_words_keeps_the_text_as_it_stands_and_says_so(options, caplog):
    assert "The" in quick(write("a.txt", PROSE + "The the"), **options()).words
    assert "--tokenizer words --lowercase" in caplog.text


def test_the_choice_is_announced_first_and_can_be_overridden(cli):
    said = cli("train", "-", "--epochs=1", input=PROSE).err
    assert re.search(r"(?s)Chose --tokenizer words --lowercase.*--tokenizer whitespace.*Read ", said)
    counted = [
        cli("vocab", "-", *own, input=PROSE).out for own in (["--no-lowercase"], ["--tokenizer=whitespace"])
    ]
    assert [("\nThe " in f"\n{own}", "." in own) for own in counted] == [(True, False), (True, True)]
    assert "new york\t" in cli("phrases", "-", input=PROSE + "New York, at last.\n" * 9).out


def test_a_segmenting_model_cuts_queries_and_later_text():
    quick(write("a.txt", CHINESE)).save("a.w2v")
    model = w2v_hs.load("a.w2v")
    assert model.tokenize("学生用iPhone学习中文!") == ["学生", "用", "iphone", "学习", "中文"]
    assert SEGMENT.split("学生用iPhone学习中文!") == ["学生", "用", "iphone", "学习", "中文"]
    assert "上海" in w2v_hs.update(model, write("b.txt", "他们明天去上海。\n" * 9), epochs=1)


def test_blocks_change_no_word_of_a_long_unspaced_line():
    path = write("a.txt", CHINESE.replace("\n", "") * 100)
    (line,) = read(path, Rules(SEGMENT), block=1 << 12)
    assert [token for token in line if token] == SEGMENT.split(path.read_text())


def test_other_scripts_never_reach_the_segmenter():
    with mock.patch("w2v_hs.text.tokens.segmented", side_effect=AssertionError):
        assert read(write("a.txt", "“Naïve” слово."), Rules(SEGMENT)) == [["naïve", "слово"]]


def test_unspaced_text_after_the_sample_is_reported(caplog):
    later = "".join(f"{chr(0x4E00 + n)}今天学习中文\n" for n in range(500))
    quick(write("a.txt", PROSE * 12 + later))
    assert "--tokenizer segment" in caplog.text


def test_the_extra_names_itself(cli):
    assert "w2v-hs[segment]" in cli("train", write("a.txt", CHINESE), status=1, env=without("icu4py")).err
