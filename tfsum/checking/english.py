"""The English word lists that the checks use."""

import functools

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
# Words of the dictionary that are a name whenever a headline gives them a capital.
NAMES_TOO = (
    "trump|bush|pence|khan|musk|warren|graham|booker|sanders|carter|nixon|cameron|johnson|john|"
    "china|turkey|japan|brazil|jordan|chad|guinea|wales|jersey|morocco|panama|afghan|french|"
    "apple|amazon|alphabet|ford|fox|twitter|pentagon|senate|congress|medicare|democrats?|"
    "democratic|republicans?"
)
# A title means another person, or another time, when one of these words stands before it.
QUALIFIERS = "deputy|vice|assistant|acting|interim|former|ex"
TITLES = (
    "president|prime|pm|minister|secretary|governor|mayor|chief|director|chairman|chairwoman|ceo|"
    "leader|attorney|senator|captain"
)
MONTHS = "january february march april may june july august september october november december"
# The lexicon also has a hundred abbreviations of one or two letters.
SHORT_WORDS = "a|am|an|as|at|be|by|do|go|he|i|if|in|is|it|me|my|no|of|on|or|so|to|up|us|we"


@functools.cache
def ordinary_words() -> tuple[str, ...]:
    """Returns the lower-case words of TextBlob's lexicon that are not tagged as proper nouns."""
    from textblob.en import lexicon

    lower = (word for word in lexicon if word.isalpha() and word.islower())
    return tuple(word for word in lower if not lexicon[word].startswith("NNP"))
