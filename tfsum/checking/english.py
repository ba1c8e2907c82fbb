"""The English word lists that the checks use."""

from pathlib import Path

from tfrecords_tools.text.lexicon import is_name, tags

# A summary that ends in one of these words has stopped in the middle of a phrase.
DANGLING = (
    "to|of|for|with|from|at|by|as|in|on|into|amid|after|before|about|against|during|despite|than|"
    "that|and|or|but|if|a|an|the|its|their|his|is|are|was|were|has|have|will|who|which|"
    "be|been|To|Of|For|With|From|And|The|[^ ]+['’]s"
)
# The only words that "n't" may be attached to.
AUXILIARIES = "do|does|did|is|are|was|were|has|have|had|ca|wo|sha|ai|could|would|should|must|need"
# Words that are common in English, and in no language that is likely to be taken for it.
FUNCTION_WORDS = "the|and|of|to|with|that|for|from|has|have|were|said|by|his|its|it|after"
# The long words that Title Case may leave without a capital.
PREPOSITIONS = (
    "about|above|across|after|against|along|among|around|before|behind|below|between|beyond|"
    "despite|during|through|towards?|under|using|versus|within|without"
)
# A word with one of these endings is made from another, and is seldom a name.
DERIVED = (
    ".{3,}(?:ing|ed|[st]ion|[ai]ble|ive|it(?:y|ie)|ous|ly|ness|ent|[ae]nc[ey]|is[mt]|izer?|al|ic|"
    "ular|ator|[ao]ry|ship|less|ful|metry|logy|graphy)s?"
)
# Two ordinary words may make a compound, such as `timeline`, and so may one with these before it.
PREFIXES = "anti|bi|bio|co|de|dis|exo|geo|hyper|inter|micro|mis|multi|nano|non|pre|re|semi|sub|un"
# Words of the dictionary that are usually names, like `China`. tests/name_words.py counts them.
NAME_WORDS = Path(__file__).with_name("name_words.txt")
# A title means another person, or another time, when one of these words stands before it.
QUALIFIERS = "deputy|vice|assistant|acting|interim|former|ex"
TITLES = (
    "president|prime|pm|minister|secretary|governor|mayor|chief|director|chairman|chairwoman|ceo|"
    "leader|attorney|senator|captain"
)
MONTHS = "january february march april may june july august september october november december"
# The lexicon also has a hundred abbreviations of one or two letters.
SHORT_WORDS = "a|am|an|as|at|be|by|do|go|he|i|if|in|is|it|me|my|no|of|on|or|so|to|up|us|we"


def ordinary_words() -> tuple[str, ...]:
    """Returns the lexicon's lower-case words that are not tagged as proper nouns."""
    return tuple(word for word in tags() if word.isalpha() and word.islower() and not is_name(word))


def names() -> tuple[str, ...]:
    """Returns the words, in lower case, that are names wherever they have a capital."""
    proper = {word.lower() for word in tags() if word.istitle() and is_name(word)}
    usual = NAME_WORDS.read_text(encoding="utf-8").split()
    return (*sorted(proper.difference(ordinary_words())), *usual)
