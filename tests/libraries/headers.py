"""The functions and enumerations that NVIDIA's headers declare."""

import os
import re
import subprocess
from dataclasses import dataclass

INCLUDE = os.environ.get("DRYWARP_TEST_INCLUDE", "/usr/local/cuda/include").split(":")
ATTRIBUTE = re.compile(r'__attribute__\s*\(\((?:[^()"]|"[^"]*"|\((?:[^()"]|"[^"]*")*\))*\)\)|\[\[[^\]]*\]\]')


@dataclass
class Parameter:
    name: str
    base: str  # the type without its qualifiers and stars
    stars: int
    is_const: bool


def parameter_of(text):
    text = text.split("=")[0]
    words = [word for word in re.findall(r"[A-Za-z_]\w*", text) if word not in ("const", "enum", "struct")]
    base = " ".join(words[:-1]).replace("long int", "long")
    return Parameter(words[-1], base, text.count("*") + text.count("["), "const" in text.split("*")[0])


class Headers:
    def __init__(self, prefix, names):
        source = "".join(f"#include <{name}>\n" for name in names)
        command = ["c++", "-E", "-P", "-w", "-x", "c++", *(f"-I{folder}" for folder in INCLUDE), "-"]
        text = ATTRIBUTE.sub(
            "", subprocess.run(command, input=source, text=True, capture_output=True, check=True).stdout
        )
        self.functions = {
            name: (result, [parameter_of(each) for each in listed.split(",") if each.strip() not in ("", "void")])
            for result, name, listed in re.findall(rf"(\b\w+|\*)\s*\b({prefix}\w+)\s*\(([^;{{}}()]*)\)\s*;", text)
            if result != "return"
        }
        self.constants = {}
        self.enumerations = {}
        for tag, body, name in re.findall(r"\benum\s+(\w*)\s*\{([^}]*)\}\s*(\w*)\s*;", text):
            if re.match("cu|nccl|nv|lib", tag or name):
                self.enumerations[tag] = self.enumerations[name] = self.members_of(body)
        for old, new in re.findall(r"\btypedef\s+(?:enum\s+)?(\w+)\s+(\w+)\s*;", text):
            if old in self.enumerations:
                self.enumerations[new] = self.enumerations[old]
        self.enumerations["cudaDataType_t"] = self.enumerations.get("cudaDataType", {})

    def members_of(self, body):
        members, value = {}, -1
        for name, formula in re.findall(r"(\w+)\s*(?:=([^,]*))?(?:,|$)", body):
            formula = re.sub(r"\b(0x[\da-fA-F]+|\d+)[uUlL]+", r"\1", " ".join(formula.split()))
            formula = re.sub(r"sizeof\(\w+\)", "4", formula)
            value = eval(formula, {}, self.constants) if formula else value + 1
            members[name] = self.constants[name] = value
        return members

    def member(self, enumeration, ending):
        """The value of the shortest name that ends so: `member("cublasOperation_t", "T")`."""
        members = self.enumerations[enumeration]
        names = [name for name in members if name.endswith(("_" + ending, "nccl" + ending)) or name == ending]
        return members[min(names, key=len)]
