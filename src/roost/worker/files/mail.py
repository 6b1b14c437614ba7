"""Hand a message to the machine's sendmail. Job names and addresses are users' text, so they never add a header."""

import os
import re
import shutil
import subprocess
from email.message import EmailMessage
from email.policy import default

from roost.errors import RoostError, quote
from roost.protocol.link import Mail

# Not an option, a pipe, a file or a list: sendmail gives all of those a meaning.
ADDRESS = re.compile(r"\w[\w.+=%'-]*(@[\w.-]+)?")
PATIENCE_S = 60


def send_mail(mail: Mail) -> None:
    addresses = [address.strip() for address in mail.to]
    good = [address for address in addresses if ADDRESS.fullmatch(address)]
    if good:
        _sendmail(good, mail)
    if bad := [address for address in addresses if address not in good]:
        raise RoostError(f"sent no mail to {quote(', '.join(bad))}: not a plain address")


def _sendmail(addresses: list[str], mail: Mail) -> None:
    sendmail = shutil.which("sendmail", path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/usr/lib")
    if not sendmail:
        raise RoostError(f"sent no mail to {', '.join(addresses)}: this machine has no sendmail")
    message = EmailMessage(default.clone(max_line_length=998))
    message["To"] = ", ".join(addresses)
    # "=?" would open an encoded word, which can spell a line break.
    message["Subject"] = " ".join(_readable(mail.subject).replace("=?", "= ?").split())
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(_readable(mail.body))
    try:
        subprocess.run([sendmail, "-oi", *addresses], input=message.as_bytes(), timeout=PATIENCE_S, check=True)
    except subprocess.SubprocessError as error:
        raise RoostError(f"sendmail failed: {error}") from None


def _readable(text: str) -> str:
    return os.fsencode(text).decode(errors="replace")
