"""HTCondor's own answers, from a child process because its library can crash. Lines of JSON go in and come out."""

import json
import os
import subprocess
import sys


def ask(my, target, texts):
    """For each text: [how it prints, its value], "refused" for a syntax error, or None if HTCondor crashed on it."""
    answers = []
    while len(answers) < len(texts):
        lines = "".join(json.dumps(text) + "\n" for text in texts[len(answers) :])
        env = {**os.environ, "CONDOR_CONFIG": os.devnull}
        command = [sys.executable, "-P", __file__, my, target]
        done = subprocess.run(command, input=lines, env=env, capture_output=True, text=True, check=False)
        assert done.returncode <= 0, done.stderr
        answers += map(json.loads, done.stdout.splitlines())
        if done.returncode:
            answers.append(None)
    return answers


def serve(my_text, target_text):
    import resource

    import classad2
    import htcondor2  # noqa: F401 (importing it adds the stringList functions)

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    my, target = classad2.ClassAd(my_text), classad2.ClassAd(target_text)
    for line in sys.stdin:
        try:
            expr = classad2.ExprTree(json.loads(line))
        except classad2.ClassAdException:
            answer = "refused"
        else:
            try:
                answer = [repr(expr), repr(expr.simplify(my, target))]
            except classad2.ClassAdException:  # It gave up, as on a circular reference.
                answer = [repr(expr), "error"]
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
