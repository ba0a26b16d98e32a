"""Cuts the PTX of src/functions.cu into sections that a kernel can paste.

`// @body NAME` is a block that reads %x and %y and writes %result. `// @module NAME`, where there is one, is what
that block needs at the top level. No two sections define the same name.
"""

import re

# The driver's time grows with the text, and a body is pasted once for each lane. Longer functions are called.
LONGEST_PASTED = 56
OPERANDS = ["%x", "%y"]
FUNCTION = re.compile(r"^(?:\.visible )?\.func +\(.*?\) (\w+)\(\n[^)]*\)\n\{\n(?s:.*?)^\}\n", re.MULTILINE)
TABLE = re.compile(r"^\.global .* (\w+)\[\d+\].*\n", re.MULTILINE)


def pasted(name: str, function: str) -> str:
    block = function[function.index("{") :].replace("\tret;\n", "")
    block = re.sub(
        rf"ld\.param\.\w(\d+)\s+(%\w+), \[{name}_param_(\d)\]",
        lambda load: f"mov.b{load[1]} \t{load[2]}, {OPERANDS[int(load[3])]}",
        block,
    )
    block = re.sub(r"st\.param\.\w(\d+)\s+\[func_retval0(\+0)?\]", r"mov.b\1 \t%result", block)
    # The block's registers must not hide the kernel's, which replace the operands.
    return re.sub(r"%(p|rs|rd?|fd?)(?=[\d<])", r"%fn_\1", block)


def call(name: str, function: str) -> str:
    widths = re.findall(rf"\.param \.b(\d+) {name}_param", function)
    lines = []
    for index, bits in enumerate(widths):
        lines += [f".param .b{bits} fn_in{index}", f"st.param.b{bits} [fn_in{index}], {OPERANDS[index]}"]
    inputs = ", ".join(f"fn_in{index}" for index in range(len(widths)))
    lines += [
        f".param .b{widths[0]} fn_out",
        f"call (fn_out), tilex_{name}, ({inputs})",
        f"ld.param.b{widths[0]} %result, [fn_out]",
    ]
    return "{\n" + "".join(f"\t{line};\n" for line in lines) + "}\n"


def needs(name: str, items: dict[str, str]) -> list[str]:
    """The item, after all that it mentions."""
    words = set(re.findall(r"\w+", items[name])) - {name}
    return list(dict.fromkeys([*(item for used in items if used in words for item in needs(used, items)), name]))


def module(name: str, items: dict[str, str]) -> str:
    *helpers, _ = needed = needs(name, items)
    text = "".join(items[item] for item in needed).replace(".visible ", "")
    text = re.sub(rf"\b{name}", f"tilex_{name}", text)
    for helper in helpers:
        text = text.replace(helper, f"tilex_{name}_{helper.lstrip('_')}")
    return text


def cut(ptx: str) -> str:
    ptx = re.sub(r"[ \t]*//.*", "", ptx)
    items = {item[1]: item[0] for pattern in (TABLE, FUNCTION) for item in pattern.finditer(ptx)}
    text = ""
    for name in (name for name in items if re.fullmatch(r"[a-z]\w*_f(32|64)", name)):
        function = items[name]
        if function.count(";") <= LONGEST_PASTED and needs(name, items) == [name]:
            text += f"// @body {name}\n{pasted(name, function)}"
        else:
            text += f"// @body {name}\n{call(name, function)}// @module {name}\n{module(name, items)}"
    return text


def kernels(sections: str) -> str:
    """One kernel for each body, without the header of a module, so that an assembler can check the sections."""
    modules, entries = "", ""
    for kind, name, text in re.findall(r"// @(\w+) (\w+)\n(.*?)(?=// @|\Z)", sections, re.DOTALL):
        if kind == "module":
            modules += text
            continue
        bits = name[-2:]
        entries += f""".visible .entry {name}(.param .u64 data)
{{
.reg .b64 %at;
.reg .b{bits} %x, %y, %result;
ld.param.u64 %at, [data];
ld.global.v2.b{bits} {{%x, %y}}, [%at];
{text}st.global.b{bits} [%at], %result;
}}
"""
    return modules + entries
