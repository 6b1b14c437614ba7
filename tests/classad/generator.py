"""Random expressions from a seed. Most are well typed, so that values travel far before they turn into `error`."""

import random
import re

MY = """[ Cpus = 4; Memory = 2048.5; Name = "slot1@N1"; Idle = true; Tags = {"ssd", "GPU"}; Shared = 1; Broken = 1/0;
    Gpu = [Mem = 16; Half = Mem / 2; Up = Cpus]; Devices = {[Mem = 8], [Mem = 24; Bus = "pci"]};
    PerCore = Memory / Cpus; Fits = TARGET.Request <= Cpus && Owner == "ALICE"; Needs = Mem > 10;
    Loop = Loop + 1; Ping = Pong ?: 5; Pong = Ping * 2 ]"""
TARGET = '[ Request = 2; Owner = "alice"; Shared = 2; Echo = TARGET.Cpus * Shared; Back = PerCore + MY.Request ]'

# In a form, a capital in angle brackets is a hole: Number, Integer, String, Boolean, List, Time, Duration or Anything.
LEAVES = {
    "I": "0|1|2|3|7|-1|-5|64|1000|Cpus|MY.Shared|TARGET.Shared|Request|Echo|Gpu.Half|Gpu.Up|target.echo",
    "N": "0.0|0.5|-2.5|1e3|3.75|.125|1e-3|Memory|PerCore|Back",
    "S": '""|"a"|"B"|"abc"|"Abc"|"12"|"-3"|"2.5"|" 7 up"|"a,b, c"|"a::b c"|"x\\ty\\"z"|"1.10"|"1.9"|'
    '"007"|"true"|Name|Owner',
    "B": "true|false|Idle|Fits|TRUE|undefined",
    "L": '{}|{1, 2, 3}|{2.5, 1}|{"a", "B"}|{1, undefined, 4}|{true, 0}|Tags|{3, "a"}',
    "T": 'absTime(1700000000, 3600)|absTime(86400)|absTime("2020-02-29T01:02:03-06:30")'
    '|absTime("1999-12-31T23:59:00-00:00")',
    "D": "relTime(0)|relTime(59)|relTime(3725)|relTime(-90061)",
    "A": "undefined|error|Missing|Broken|MY.Request|TARGET.Cpus|Gpu.Missing|Gpu.Name|Loop|Ping|Pong",
}
FORMS = {
    "I": """<I> + <I> ~ <I> - <I> ~ <I> * <I> ~ <I> / <I> ~ <I> % <I> ~ <I> & <I> ~ <I> | <I>
        ~ <I> ^ <I> ~ -<I> ~ (~<I>)
        ~ (<I> << 3) ~ <I> >> <I> ~ (<I> >>> 61) ~ size(<S>) ~ size(<L>) ~ size(Gpu)
        ~ strcmp(<S>, <S>) ~ stricmp(<S>, <S>) ~ versioncmp(<S>, <S>) ~ stringListSize(<S>) ~ stringListSize(<S>, <S>)
        ~ int(<N>) ~ int(<S>) ~ int(<T>) ~ int(<D>) ~ floor(<N>) ~ ceiling(<N>) ~ round(<N>) ~ round(<S>)
        ~ countMatches(Mem > <I>, Devices) ~ countMatches(Needs, Devices) ~ ([a = <I>; b = a + Cpus].b)
        ~ ([Cpus = <I>; b = [c = parent.Cpus]].b.c) ~ Devices[<I>].Mem ~ Gpu[<S>] ~ getHours(<D>) ~ getDayOfWeek(<T>)
        ~ getDayOfYear(<T>) ~ getDays(<D>) ~ splitTime(<T>).Hours ~ splitTime(<D>).Minutes""",
    "N": """<N> + <N> ~ <N> - <I> ~ <I> * <N> ~ <N> / <N> ~ <N> % <I> ~ -<N> ~ +<N> ~ <B> + <N> ~ <I> ~ <I> ~ real(<S>)
        ~ real(<I>) ~ real(<D>) ~ pow(<N> + 0.0, <N>) ~ pow(2, 5) ~ quantize(<N> + 0.0, <N>) ~ quantize(size(<S>), <L>)
        ~ sum(<L>) ~ avg(<L>) ~ min(<L>) ~ max(<L>) ~ stringListSum(<S>) ~ stringListMin(<S>)
        ~ stringListMax("1.5, 4;9", <S>) ~ stringListAvg("1.0 2 6")""",
    "S": """strcat(<A>, <A>) ~ strcat(<S>, <N>, <S>) ~ join(<S>, <L>) ~ join(<L>) ~ join(<S>, <A>, <A>) ~ string(<A>)
        ~ substr(<S>, <I>) ~ substr(<S>, <I>, <I>) ~ toUpper(<A>) ~ toLower(<S>) ~ interval(<I>) ~ interval(90061)
        ~ formatTime(<T>, "%Y-%m-%d %H:%M:%S %a %j") ~ formatTime(<T>) ~ regexps("([a-z])(.)", <S>, "\\\\2-\\\\1")
        ~ replace("[ab]", <S>, <S>, "i") ~ replaceAll("\\\\d|,", <S>, "<\\\\0>") ~ regexps("b", <S>, "X", "g")
        ~ unparse(Fits) ~ unresolved(Fits) ~ envV1ToV2(strcat("B=", <S>, ";A=1")) ~ mergeEnvironment("A='x y' B=1", <S>)
        ~ listToArgs(argsToList(<S>)) ~ listToArgs(split(<S>, ","), 1)
        ~ userMap(<S>, <S>, <S>, <S>) ~ userHome(<S>, <S>)
        ~ split(<S>)[0] ~ splitUserName(<S>)[1] ~ splitSlotName(<S>)[0]""",
    "B": """<B> && <B> ~ <B> || <B> ~ <B> && <B> || <B> ~ !<B> ~ <N> < <N> ~ <N> >= <I>
        ~ <I> == <N> ~ <S> == <S> ~ <S> != <S>
        ~ <S> <= <S> ~ <A> =?= <A> ~ <A> isnt <A> ~ <A> > <A> ~ <T> < <T> ~ <D> >= <D> ~ bool(<A>) ~ isUndefined(<A>)
        ~ isError(<A>) ~ isString(<A>) ~ isInteger(<A>) ~ isReal(<A>) ~ isBoolean(<A>) ~ isList(<A>) ~ isAbstime(<A>)
        ~ isReltime(<A>) ~ isClassAd(Gpu) ~ member(<A>, <L>) ~ identicalMember(<A>, <L>) ~ anyCompare("is", <L>, <A>)
        ~ anyCompare("<", {1, 2.5}, <N>) ~ allCompare(">=", <L>, <N>) ~ versionGT(<S>, <S>) ~ versionLE(<S>, <S>)
        ~ version_in_range(<S>, <S>, <S>) ~ stringListMember(<S>, <S>) ~ stringListIMember(<S>, <S>, <S>)
        ~ stringListsIntersect(<S>, <S>) ~ stringListSubsetMatch(<S>, <S>) ~ stringListISubsetMatch(<S>, <S>)
        ~ regexp("^a|\\\\d$", <S>) ~ regexp("A.C", <S>, <S>) ~ regexpMember("^g", <L>, "i")
        ~ stringList_regexpMember("^[bc]$", <S>) ~ unresolved(Fits, "^own")""",
    "L": """{<A>, <A>} ~ {<N>, <I>, <N>} ~ split(<S>) ~ split(<S>, <S>) ~ argsToList(<S>) ~ Devices.Mem
        ~ evalInEachContext(Mem * <I>, Devices)""",
    "T": "<T> + <D> ~ <D> + <T> ~ <T> - <D> ~ absTime(size(<S>), 7200)",
    "D": "<T> - <T> ~ <D> + <D> ~ <D> - <D> ~ <D> * 3 ~ 2.0 * <D> ~ <D> / -1 ~ -<D> ~ relTime(size(<S>))",
    "A": "<L>[<I>] ~ eval(<S>) ~ eval(<N>)",
}
OF_ANY_KIND = "(<X>) ~ <B> ? <X> : <X> ~ ifThenElse(<B>, <X>, <X>) ~ Missing ?: (<X>) ~ (<X>) ?: (<X>)"


def expression(rng: random.Random, kind="A", depth=3):
    if rng.random() < 0.06:
        kind = "A"
    if kind == "A":
        kind = rng.choice("AIINNSSBBBLTD")
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(LEAVES[kind].split("|"))
    forms = OF_ANY_KIND.replace("X", kind) if rng.random() < 0.15 else FORMS[kind]
    form = rng.choice(re.split(r"\s+~ ", forms))
    return re.sub(r"<([A-Z])>", lambda hole: expression(rng, hole[1], depth - 1), form)


def damaged(rng: random.Random, text):
    """The text after one slip of the keyboard, which may or may not leave it an expression."""
    at = rng.randrange(len(text))
    return text[:at] + rng.choice(["", "", *"(){}[,?:=!<&|-+ 0e\"'"]) + text[at + rng.randrange(2) :]
