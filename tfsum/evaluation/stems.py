"""ROUGE-1.5.5's stemming: an irregular form becomes its base, and any other gets Porter's rules.

The Perl script uses WordNet's list of irregular forms. This module lists the common ones, and has
rules for the rest.
"""

import re

# Each entry between commas is a base form followed by its irregular forms.
_IRREGULAR = """
    be been were, do does done, go goes gone went, arise arose arisen, awake awoke awoken,
    bear bore born borne, beat beaten, become became, begin began begun, bend bent, bind bound,
    bite bitten, bleed bled, blow blew blown, break broke broken, breed bred, bring brought,
    build built, burn burnt, buy bought, catch caught, choose chose chosen, cling clung, come came,
    creep crept, deal dealt, die died dying, draw drew drawn, dream dreamt, drink drank drunk,
    drive drove driven, eat eaten, fall fell fallen, feel felt, fight fought, find found, flee fled,
    fling flung, fly flew flown, forbid forbade forbidden, foresee foresaw foreseen,
    forget forgot forgotten, forgive forgave forgiven, free freed, freeze froze frozen, get gotten,
    give gave given, grind ground, grow grew grown, hang hung, hear heard, hide hidden, hold held,
    keep kept, kneel knelt, know knew known, lay laid, leap leapt, learn learnt, leave left leaves,
    lend lent, lie lain lying, lose lost, make made, mean meant, mislead misled,
    mistake mistook mistaken, overcome overcame, oversee oversaw overseen,
    overtake overtook overtaken, overthrow overthrew overthrown, pay paid, plead pled,
    prove proven, rebuild rebuilt, repay repaid, ride rode ridden, ring rang rung, rise rose risen,
    say said, see seen, seek sought, sell sold, send sent, shake shook shaken, shine shone,
    shoot shot, show shown, shrink shrank shrunk, sing sang sung, sink sank sunk, slay slew slain,
    sleep slept, slide slid, speak spoke spoken, speed sped, spend spent, spin spun,
    spring sprang sprung, stand stood, steal stole stolen, stick stuck, sting stung,
    strike struck, swear swore sworn, sweep swept, swim swam swum, swing swung, take took taken,
    teach taught, tear tore torn, tell told, think thought, throw threw thrown, tie tying,
    undergo underwent undergone, understand understood, undertake undertook undertaken,
    uphold upheld, wake woke woken, wear wore worn, weep wept, wind wound,
    withdraw withdrew withdrawn, withhold withheld, write wrote written, agree agreed,
    child children, foot feet, tooth teeth, mouse mice, goose geese, life lives, wife wives,
    knife knives, half halves, thief thieves, wolf wolves, shelf shelves, hero heroes,
    tomato tomatoes, potato potatoes, crisis crises, analysis analyses, medium media, datum data,
    criterion criteria, phenomenon phenomena, bacterium bacteria, index indices, bus buses,
    gas gases, good better best, bad worse worst, big bigger biggest, hot hotter hottest,
    far further farther
"""
_BASES = {form: base for base, *forms in map(str.split, _IRREGULAR.split(",")) for form in forms}


class Stemmer:
    """Stems lower-case English words."""

    def __init__(self) -> None:
        from nltk.stem.porter import PorterStemmer  # NLTK takes a second to import.

        self._porter = PorterStemmer(PorterStemmer.MARTIN_EXTENSIONS)

    def __call__(self, word: str) -> str:
        if len(word) <= 3:
            return word
        if word in _BASES:
            return _BASES[word]
        if found := re.fullmatch(r"(..+)ied", word):
            return f"{found[1]}y"
        return self._porter.stem(word)
