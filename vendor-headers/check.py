"""Check our declarations against NVIDIA's headers.

Usage: check.py CUDA_H [CUDA_H ...], oldest first.

Sizes, offsets and constants are printed by one C program, built against our header and against
each of NVIDIA's. Signatures are checked by declaring ours after NVIDIA's, which C only allows if
they agree. An older header may lack a constant or a function; the newest must have them all.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
TYPES = HERE / "cuda_types.h"
CALLS = HERE / "cuda_calls.h"


def expressions() -> list[str]:
    """Every size, offset and constant that our header fixes, as C expressions."""
    text = TYPES.read_text()
    found: list[str] = re.findall(r"\b(CU\w+) = \d", text) + re.findall(r"#define (CU\w+)", text)
    for name in re.findall(r"^(?:typedef .*[ *]|\} )(CU\w+);", text, re.MULTILINE):
        found += [f"sizeof({name})", f"_Alignof({name})"]
    for body, name in re.findall(r"typedef struct \{(.*?)\} (\w+);", text, re.DOTALL):
        for field in re.findall(r"(\w+)[,;]", body):
            found += [f"offsetof({name}, {field})", f"sizeof((({name} *)0)->{field})"]
    return found


def run_c(header: Path, prelude: str, body: str) -> str:
    """Compile and run a C program that includes `header`; return what it prints."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "check"
        source = f'#include <stdio.h>\n#include <stddef.h>\n#include "{header}"\n{prelude}\n'
        source += f"int main(void) {{\n{body}\n}}\n"
        command = ["cc", "-Werror", "-xc", "-", "-o", str(program)]
        subprocess.run(command, input=source, text=True, check=True)
        return subprocess.check_output([program], text=True)


def values(header: Path, wanted: list[str]) -> list[str]:
    """The value of each expression under `header`."""
    lines = [f'printf("%lld\\n", (long long)({item}));' for item in wanted]
    return run_c(header, "", "\n".join(lines)).split()


def check(header: Path, newest: bool) -> list[str]:
    """What differs between our declarations and `header`."""
    known = set(re.findall(r"\w+", header.read_text(errors="replace")))
    wanted = [item for item in expressions() if newest or "(" in item or item in known]
    pairs = zip(wanted, values(TYPES, wanted), values(header, wanted), strict=True)
    faults = [f"{item}: ours {ours}, theirs {real}" for item, ours, real in pairs if ours != real]

    calls = re.findall(r"CUresult (\w+)\(", CALLS.read_text())
    declared = "".join(f"typedef __typeof__({name}) has_{name};\n" for name in calls)
    run_c(header, (declared if newest else "") + f'#include "{CALLS}"', "")
    print(f"{header}: {len(wanted)} values, {len(calls)} signatures, {len(faults)} differ")
    return faults


def main() -> None:
    """Exit with the list of differences, if there are any."""
    headers = [Path(argument).resolve() for argument in sys.argv[1:]]
    if not headers:
        sys.exit(__doc__)
    faults = [fault for header in headers for fault in check(header, header == headers[-1])]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
