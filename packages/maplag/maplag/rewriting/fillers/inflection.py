"""The five forms of an English verb."""

import re

IRREGULAR = """
be is was been; become becomes became become; begin begins began begun; bring brings brought brought;
buy buys bought bought; choose chooses chose chosen; come comes came come; cut cuts cut cut; deal deals dealt dealt;
do does did done; feel feels felt felt; find finds found found; get gets got gotten; give gives gave given;
go goes went gone; grow grows grew grown; hang hangs hung hung; have has had had; hurt hurts hurt hurt;
keep keeps kept kept; know knows knew known; lead leads led led; let lets let let; lose loses lost lost;
make makes made made; meet meets met met; overcome overcomes overcame overcome; pay pays paid paid; put puts put put;
quit quits quit quit; rise rises rose risen; run runs ran run; see sees saw seen; set sets set set;
show shows showed shown; sit sits sat sat; speak speaks spoke spoken; spend spends spent spent;
stand stands stood stood; take takes took taken;
teach teaches taught taught; tell tells told told; think thinks thought thought;
understand understands understood understood; wake wakes woke woken; wind winds wound wound; build builds built built;
burst bursts burst burst; forget forgets forgot forgotten; hold holds held held; leave leaves left left;
lend lends lent lent; mean means meant meant; retake retakes retook retaken; say says said said;
throw throws threw thrown
"""
DOUBLING = re.compile("begin|chat|cut|drop|forget|get|grab|let|plan|put|quit|run|set|sit|slim|step|stir|stop|wrap")
_IRREGULAR = {forms.split()[0]: forms.split() for forms in IRREGULAR.split(";")}


def verb_forms(verb: str) -> tuple[str, ...]:
    """Return the base, the third person, the past, the past participle and the present participle."""
    stem = verb + verb[-1] * bool(DOUBLING.fullmatch(verb))
    present = {"be": "being", "die": "dying"}.get(verb) or re.sub(r"(?<=[^e])e$", "", stem) + "ing"
    if verb in _IRREGULAR:
        return (*_IRREGULAR[verb], present)
    third = re.sub(r"(?<=[^aeiou])y$", "ie", verb) + ("es" if verb.endswith(("s", "sh", "ch", "x")) else "s")
    past = re.sub(r"(?<=[^aeiou])y$", "i", stem).removesuffix("e") + "ed"
    return verb, third, past, past, present
