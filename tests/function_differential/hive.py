"""Asks Hive for the values of probes."""

import shlex
import subprocess

from engines import END_OF_ANSWER, Answer, Oracle, Table


class Hive(Oracle):
    """One Hive process, which reads statements and `.print` on standard input, and goes on after an error."""

    def __init__(self, command: str) -> None:
        self.process = subprocess.Popen(shlex.split(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def close(self) -> None:
        self.process.communicate()

    def run(self, statement: str) -> Answer:
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        self.process.stdin.write(f"{statement};\n.print {END_OF_ANSWER}\n".encode())
        self.process.stdin.flush()
        output = ""
        while (line := self.process.stdout.readline().decode(errors="replace")) != END_OF_ANSWER + "\n":
            if not line:
                raise RuntimeError(f"Hive stopped at {statement}")
            output += line
        return Answer.of_output(output)

    def create(self, table: Table) -> Answer:
        return self.run(table.create())
