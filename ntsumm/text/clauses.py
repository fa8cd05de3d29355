"""Where a sentence can be shortened and still say what it said.

A cut may drop what leads up to the main clause, or what trails after it, and never a condition or a denial.
The signs are English function words. Where they are missing, as in French, the sentence stays whole.
"""

import bisect
import functools
import itertools
from collections.abc import Sequence

from ntsumm.ids import Kind
from ntsumm.text.structure import Reading


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_REPORTING = _words(
    "said says say told tells added adds announced confirmed reported reports noted explained wrote"
)
_VERBS = _REPORTING | _words("""
    is are was were am be has have had do does did will would can could may might must shall should ca wo
    're 've 'll 'm became began bought broke brought built came caught chose drew drove fell felt fought
    found flew gave got grew held hit kept knew led left lost made meant met paid put ran rose saw sent set
    shot sold spent spoke stood stole struck swept took thought threw went won wore beat cost cut quit shut
    believes remains wants insists admits claims appears seems looks needs comes
""")
_DETERMINERS = _words("the a an his her its their our my")
_RELATIVES = _words("which who whose whom where when")
_SUBORDINATORS = _RELATIVES | _words(
    "after before while whilst although though because as since once whereas"
)
_PREPOSITIONS = _words("""
    in on at for with by from to of during despite amid following according including under over within
    through like unlike among about around across along against between inside outside near thanks due
""")
_ADVERBS = _words("""
    now meanwhile however yesterday today earlier later last next recently currently elsewhere instead still
    also then first finally here there soon yet indeed overall
""")
_JOINERS = _words("and but")
_CONDITIONS = _words("if unless provided assuming barring except until whether otherwise")
_LIMITS = _words("without only providing or nor")  # These are conditions where they open a part.
_DOUBTS = _words("""
    not n't never no neither rather contrary myth false falsely wrong wrongly untrue allegedly alleged
    alleges claimed claims denied denies supposedly hypothetically ideally theory
""")
_LEANING = _words("""
    he she they it his her their its this these those that such both but and so yet then however also
    instead still meanwhile
""")
_POINTING = _words("them these those him")
_LEAD_ON = _words("is are was were be has have will must should include includes including to of for with")
_AGENCIES = _words("cnn hln cnnmoney reuters ap afp upi bloomberg xinhua dpa pa")
_AFTER_THE = _words("new same other latter pair couple move")


def safe_cuts(reading: Reading) -> tuple[list[bool], list[bool]]:
    """For each token, whether a sentence may start with it, and whether a stop may take its place."""
    starts, ends, first = [False] * len(reading.tokens), [False] * len(reading.tokens), 0
    while first < len(starts):
        sentence = _sentence_at(reading, first)
        for flags, places in zip((starts, ends), _places(reading, sentence), strict=True):
            for at in places:
                flags[at] = True
        first = sentence.stop
    return starts, ends


def widened(reading: Reading, first: int, last: int) -> range | None:
    """The tokens of the least that can be quoted around two tokens of one sentence, if anything can.

    They hold the sentence's own stop if they reach it, and never its dateline.
    """
    sentence = _sentence_at(reading, first)
    starts, ends = _places(reading, sentence)
    if not starts:
        return None
    begin = sentence.start + after_dateline(
        [token[0] for token in reading.tokens[sentence.start : sentence.stop]]
    )
    end = min((at for at in ends if at > last and reading.kinds[at] != Kind.STOP), default=sentence.stop)
    return range(max([begin, *(at for at in starts if at <= first)]), end)


def _sentence_at(reading: Reading, at: int) -> range:
    numbers = reading.sentence_numbers
    return range(bisect.bisect_left(numbers, numbers[at]), bisect.bisect_right(numbers, numbers[at]))


def _places(reading: Reading, sentence: range) -> tuple[list[int], list[int]]:
    first, last = sentence.start, sentence.stop
    words, kinds = [token[0] for token in reading.tokens[first:last]], reading.kinds[first:last]
    # What a sentence goes on to say past the last token read is not known.
    is_whole = last < len(reading.tokens) or not reading.truncated or Kind.STOP in kinds[-2:]
    # As in "Members have:", where the stop is not the writer's.
    leads_on = (
        len(words) > 1
        and reading.tokens[last - 1].start == reading.tokens[last - 1].end
        and words[-2] in _LEAD_ON
    )
    if not (reading.quotable[first] and is_whole) or leads_on:
        return [], []
    starts, ends = _cuts(words, kinds)
    return [first + at for at in starts], [first + at for at in ends]


def _cuts(words: list[str], kinds: list[Kind]) -> tuple[list[int], list[int]]:
    """Of one sentence."""
    begin = after_dateline(words)
    starts = [0, *_opening(kinds, 0), *_opening(kinds, begin)]
    ends = [at for at in range(max(0, len(words) - 3), len(words)) if kinds[at] == Kind.STOP]
    if len(words) > begin + 1 and words[begin] in _JOINERS and words[begin + 1] != ",":
        begin += 1
        starts.append(begin)
    pauses = _pauses(words, kinds, begin)
    if not pauses:
        return starts, ends
    bounds = list(itertools.pairwise([begin, *pauses, len(words)]))
    parts = [[words[at] for at in range(a, b) if kinds[at] == Kind.WORD] for a, b in bounds]
    if not all(parts):
        return starts, ends
    # The subject stands in the first part that is no lead-in, and the main verb there or after an insertion.
    subject = next(
        (i for i, part in enumerate(parts[:-1]) if not _leads_in(part, words[pauses[i]])), len(pauses)
    )
    verb = next((i for i in range(subject, len(parts)) if _holds_main_verb(parts[i], i > subject)), None)
    if verb is None:
        return starts, ends
    dropped = itertools.chain.from_iterable(parts[:subject])
    if subject and _can_open(parts[subject]) and (_CONDITIONS | _LIMITS | _DOUBTS).isdisjoint(dropped):
        starts += _opening(kinds, pauses[subject - 1] + 1)
    ends += [
        pauses[i] for i in range(verb, len(pauses)) if _trails(parts[i], words[pauses[i]], parts[i + 1 :])
    ]
    return starts, ends


def _opening(kinds: list[Kind], at: int) -> range:
    """From a place to its first word, which quotes may stand before."""
    return range(at, next((i + 1 for i in range(at, len(kinds)) if kinds[i] == Kind.WORD), at))


def after_dateline(words: list[str]) -> int:
    """The first word past `London (Reuters) --`, or 0. Other brackets may follow a subject."""
    if (
        ")" not in words[:9]
        or (end := words.index(")")) < 2
        or words[end - 2] != "("
        or words[end - 1] not in _AGENCIES
    ):
        return 0
    begin = end + 1 + (words[end + 1 : end + 2] in (["--"], ["-"]))
    names_it = words[0] in _DETERMINERS or any(map(_is_verb, words[:end])) or begin == len(words)
    return 0 if names_it or words[begin] in _VERBS or words[begin] == "," else begin


def _pauses(words: list[str], kinds: list[Kind], begin: int) -> list[int]:
    """Outside brackets, each comma, dash or colon, and each "and" or "but" that brings a second verb."""
    pauses = [
        at
        for at in range(begin + 1, len(words) - 1)
        if kinds[at] == Kind.PAUSE
        or (words[at] in _JOINERS and words[at + 1] in _VERBS and kinds[at - 1] == Kind.WORD)
    ]
    return [at for at in pauses if words[:at].count("(") <= words[:at].count(")")] if "(" in words else pauses


@functools.lru_cache(maxsize=1 << 16)
def _is_verb(word: str) -> bool:
    return word in _VERBS or (
        len(word) > 3 and word.endswith("ed") and word not in ("united", "hundred", "speed")
    )


def _is_participle(word: str) -> bool:
    return len(word) > 4 and word.endswith("ing") and not word.endswith(("thing", "morning", "evening"))


def _leads_in(part: list[str], pause: str) -> bool:
    """Whether a part before the subject only says when, where or why, or is a label."""
    word = part[0]
    if pause == ":":
        return len(part) <= 6 and _REPORTING.isdisjoint(part) and part[-1] not in _VERBS
    if word in _SUBORDINATORS:
        return True
    opens = word in _PREPOSITIONS or word in _ADVERBS or word in _JOINERS or _is_participle(word)
    opens |= word.endswith("ly") and len(part) == 1
    opens |= _is_verb(word) and word not in _VERBS and not _PREPOSITIONS.isdisjoint(part[1:2])  # "Draped in"
    return opens and not _holds_main_verb(part, False)


def _holds_main_verb(part: list[str], is_resumed: bool) -> bool:
    """A part that `is_resumed` after an insertion has to open with it."""
    if is_resumed:
        return _resumes(part)
    for before, word, after in zip(part, part[1:], [*part[2:], ""], strict=False):
        if word in _SUBORDINATORS or word == "that":
            return False
        # A plural can look the same. Then the real verb comes later, where it keeps `_trails` from cutting.
        takes_more = after in _DETERMINERS or (
            after in _PREPOSITIONS and after != "of" and part[0] not in _PREPOSITIONS
        )
        is_present = word.endswith("s") and word[0].isalpha() and word not in _PREPOSITIONS and takes_more
        if (_is_verb(word) or is_present) and before not in _DETERMINERS and before not in _PREPOSITIONS:
            return True
    return False


def _resumes(part: list[str]) -> bool:
    """Whether it opens with a verb whose subject came earlier. `Aged 30` and `based in` are no such verbs."""
    word = part[part[0] in ("also", "then", "now", "later") and len(part) > 1]
    return word in _VERBS or (
        _is_verb(word) and word != "aged" and part[1:2] not in (["in"], ["by"], ["as"], [])
    )


def _can_open(part: Sequence[str]) -> bool:
    word = part[0]
    return not (
        word in _VERBS or word in _JOINERS or word in _SUBORDINATORS or word in _PREPOSITIONS or word == "or"
    )


def _trails(kept: list[str], pause: str, rest: list[list[str]]) -> bool:
    """Whether the parts after a pause can go, given the last one that stays."""
    following, dropped = rest[0], set(itertools.chain.from_iterable(rest))
    awaits_more = kept[-1] in _VERBS | _JOINERS | _SUBORDINATORS | _DETERMINERS or kept[-1] in (
        "that",
        "to",
        "of",
    )
    # As in "…, but on Friday, they left" and "said that when it rains, it pours".
    opens_clause = any(
        word in ("but", "and", "that")
        and (after in _SUBORDINATORS or after in _ADVERBS or after in ("on", "in", "despite"))
        for word, after in itertools.pairwise(kept)
    )
    if (
        pause == ":"
        or awaits_more
        or opens_clause
        or dropped & _CONDITIONS
        or (_DOUBTS | _LIMITS).intersection(following[:3])
    ):
        return False
    is_speaker = [not _REPORTING.isdisjoint(part) and len(part) <= 12 for part in rest]
    if any(_resumes(part) and not speaks for part, speaks in zip(rest, is_speaker, strict=True)):
        return False
    word = following[0]
    if word in _JOINERS or word in ("so", "however"):
        # Or it is the end of a list, as in "flags, and detected features".
        return any(
            verb in _VERBS or (_is_verb(verb) and (at > 0 or after in _DETERMINERS | _PREPOSITIONS))
            for at, (verb, after) in enumerate(itertools.pairwise([*following[1:], ""]))
        )
    if is_speaker[0]:
        return _DOUBTS.isdisjoint(following)
    is_apposition = (word in _DETERMINERS or pause == "--") and not _holds_main_verb(following, False)
    is_apposition &= not any(part[0] == "and" for part in rest) and "and" not in following
    return (
        word in _SUBORDINATORS
        or word in _PREPOSITIONS
        or _is_participle(word)
        or is_apposition
        or pause == ";"
    )


def hangs(words: Sequence[str]) -> bool:
    """Whether a sentence leans on an earlier one, as with "They", "But" or "The new vessel"."""
    plain = [word for word in words if word[0].isalnum()] + ["", ""]
    return (
        plain[0] in _LEANING
        or (plain[0] == "the" and plain[1] in _AFTER_THE)
        or not _POINTING.isdisjoint(plain[:12])
    )
