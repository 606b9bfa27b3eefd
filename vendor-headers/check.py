"""Check our declarations against NVIDIA's headers.

Usage: check.py CUDA_H [CUDA_H ...].

Sizes, offsets and constants are printed by one C program, built against our header and against
each of NVIDIA's. Signatures are checked by declaring ours after NVIDIA's, which C only allows if
they agree. A header may lack a name, but one of them must have it.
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


def check(header: Path) -> tuple[list[str], set[str]]:
    """What differs between our declarations and `header`, and which of ours it lacks."""
    source = subprocess.check_output(["cc", "-E", "-P", "-xc", header], text=True)
    known = set(re.findall(r"\w+", source) + re.findall(r"#define (CU_\w+)", header.read_text()))
    lacking = {item for item in expressions() if re.findall(r"CU\w+", item)[0] not in known}
    wanted = [item for item in expressions() if item not in lacking]
    pairs = zip(wanted, values(TYPES, wanted), values(header, wanted), strict=True)
    faults = [f"{item}: ours {ours}, theirs {real}" for item, ours, real in pairs if ours != real]

    calls = re.findall(r"(CUresult (\w+)\(.*?;)", CALLS.read_text(), re.DOTALL)
    # The header's macros would turn an exact name into a later version's.
    ours = [f"#undef {name}\n{text}" for text, name in calls if name in known]
    run_c(header, "\n".join(ours), "")
    print(f"{header}: {len(wanted)} values, {len(ours)} signatures, {len(faults)} differ")
    return faults, lacking | {name for _, name in calls if name not in known}


def main() -> None:
    """Exit with the list of differences, if there are any."""
    headers = [Path(argument).resolve() for argument in sys.argv[1:]]
    if not headers:
        sys.exit(__doc__)
    results = [check(header) for header in headers]
    faults = [fault for found, _ in results for fault in found]
    faults += [f"{name}: in no header" for name in set.intersection(*(it for _, it in results))]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
