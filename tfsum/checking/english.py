"""The English word lists that the checks use."""

import functools

NEGATIONS = "not|no|never|nor|without"
# A text with one of these words denies or refuses something.
REFUSALS = (
    f"{NEGATIONS}|none|neither|nobody|nothing|non|against|instead|yet|false|falsely|fake|wrong|"
    r"unable|unlikely|unaware|unfit|unsafe|impossible|zero|free|banned|barred|bans?|bars?|out|"
    r"(den(y|ie)|refus|refut|reject|declin|dismiss|fail|avoid|block|stop|halt|skip|miss|lack|"
    r"oppos|prohibit|cancel|drop|scrap)\w*"
)
# Words that may stand between a negation and the word that it negates. They never count as negated.
FILLERS = (
    "to|be|been|being|have|a|an|the|any|yet|longer|even|only|just|going|want|in|on|at|of|for|"
    "it|this|that|one|more|so|as|and|but|with|from|by|his|her|their|its"
)
# A summary that ends in one of these words has stopped in the middle of a phrase.
DANGLING = (
    "to|of|for|with|from|at|by|as|in|on|into|amid|after|before|about|against|during|despite|than|"
    "that|and|or|but|if|a|an|the|its|their|his|is|are|was|were|has|have|will|who|which|"
    "be|been|To|Of|For|With|From|And|The|[^ ]+['’]s"
)
# The only words that "n't" may be attached to.
AUXILIARIES = "do|does|did|is|are|was|were|has|have|had|ca|wo|sha|ai|could|would|should|must|need"
_COUNTS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty"
)
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
_TENS = "thirty forty fifty sixty seventy eighty ninety hundred"
NUMBER_WORDS = {
    **{word: number for number, word in enumerate(_COUNTS.split())},
    **{word: number for number, word in enumerate(_ORDINALS.split(), 1)},
    **{word: 10 * number for number, word in enumerate(_TENS.split(), 3)},
}
# In a summary, these number words seldom state a quantity: "one of", "first time", "a second".
VAGUE_NUMBERS = "one|first|second"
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
# Words typical of a website's cookie or subscription notice. It takes two or more to mark a text.
NOTICES = (
    "cookies|javascript|browser|captcha|subscribe|subscription|consent|preferences|browsing|"
    "click|newsletter|enable|accept|your"
)
NOTICE_SUBJECTS = "cookies|javascript|captcha|subscribe|subscription"

# Each pair has the words for one outcome, and the words for the opposite outcome.
OPPOSITES = (
    (
        "rise rises rose risen rising grow grows grew grown growing growth increase increases "
        "increased increasing gain gains gained jump jumps jumped surge surges surged soar soars "
        "soared climb climbs climbed higher raise raises raised hike hikes hiked expands expanded",
        "fall falls fell fallen falling shrink shrinks shrank shrunk shrinking decrease decreases "
        "decreased drop drops dropped decline declines declined plunge plunges plunged slump "
        "slumps slumped tumble tumbles tumbled dip dips dipped lower lowers lowered cut cuts "
        "reduce reduces reduced contraction",
    ),
    (
        "win wins won winning beat beats defeat defeats defeated defeating victory",
        "lose loses lost losing",
    ),
    ("profit profits", "loss losses"),
    ("surplus", "deficit"),
    ("export exports exported exporting", "import imports imported importing"),
    ("buy buys bought buying acquires acquired purchased", "sell sells sold selling sale"),
    (
        "approve approves approved approval accept accepts accepted allow allows allowed",
        "reject rejects rejected refuse refuses refused ban bans banned veto vetoes vetoed",
    ),
    (
        "confirm confirms confirmed admit admits admitted",
        "deny denies denied refute refutes refuted",
    ),
    ("open opens opened reopen reopens reopened", "close closes closed shut shuts closure"),
    ("begin begins began start starts started resume resumes resumed", "ends ended halts halted"),
    ("hire hires hired appoints appointed", "fires fired sacks sacked resigns resigned quits"),
    ("convicted convicts guilty", "acquitted acquits innocent"),
    ("support supports supported backs backed", "oppose opposes opposed"),
    ("praise praises praised hails hailed", "slams slammed criticises criticised criticizes"),
    ("stronger strengthens strengthened improves improved", "weaker weakens weakened worsens"),
    ("dies died dead death killed kills", "survives survived alive"),
    ("positive", "negative"),
    ("highest", "lowest"),
)
# The lexicon also has a hundred abbreviations of one or two letters.
SHORT_WORDS = "a|am|an|as|at|be|by|do|go|he|i|if|in|is|it|me|my|no|of|on|or|so|to|up|us|we"


@functools.cache
def ordinary_words() -> tuple[str, ...]:
    """Returns the lower-case words of TextBlob's lexicon that are not tagged as proper nouns."""
    from textblob.en import lexicon

    lower = (word for word in lexicon if word.isalpha() and word.islower())
    return tuple(word for word in lower if not lexicon[word].startswith("NNP"))
