"""Random layouts of a program and copies of the runtime, to compare the search with the loader."""

import os
import random
from dataclasses import dataclass

from . import build, elf

# Tells where the loader thinks that it lies.
COPY = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
int cudaDeviceSynchronize(void) {
  static const char inside = 0;
  Dl_info info; void* module; char origin[4096];
  dladdr1(&inside, &info, &module, RTLD_DL_LINKMAP);
  dlinfo(module, RTLD_DI_ORIGIN, origin);
  printf("%s\n", origin);
  return 0;
}
"""
FOLDERS = ["a", "b", "c", "d", "m0", "m1.libs", "m2/inner", "elsewhere/a", "elsewhere/b", "."]
# Not those for the CPU, nor $PLATFORM: docs/search.md says how the search differs there.
SUBFOLDERS = ["lib", "lib64", f"lib/{build.CPU}-linux-gnu"]
SPELLINGS = [
    "{home}/{}", "{home}/{}", "{home}/{}/", "{}", "$ORIGIN/../{}", "${{ORIGIN}}/../{}", "$ORIGIN",
    "$ORIGIN.libs", "$ORIGIN/inner", "{home}/{}/$LIB", "{home}/link", "/gone",
]  # fmt: skip


def copy():
    return build.versioned("libcudart.so.13", COPY)


@dataclass(frozen=True)
class Module:
    uses: bool
    opens_next: bool
    tag: str  # "", "RPATH" or "RUNPATH"
    run_path: str


class Layout:
    def __init__(self, machine, seed):
        self.machine, self.random = machine, random.Random(seed)
        chance = self.chance
        machine.put("elsewhere/file")
        machine.link("link", self.random.choice(FOLDERS[:4]))
        self._scatter_copies()
        self.modules = [
            Module(
                chance(0.5), chance(0.4), self.random.choice(["", "RPATH", "RUNPATH"]), self._path()
            )
            for _ in range(3)
        ]
        if not any(module.uses for module in self.modules):
            self.modules[2] = Module(True, False, "RUNPATH", self._path())
        self.library_path = self._path() if chance(0.6) else ""
        self.through_loader = chance(0.15)
        self.shim_is_preloaded = chance(0.5)
        if chance(0.6):
            machine.set_cache(*(machine.home / f for f in self.random.sample(FOLDERS[:5], 2)))
        levels = [level for level, module in enumerate(self.modules) if module.uses]
        self.random.shuffle(levels)
        self.arguments = [word for word in ("cd", "unset") if chance(0.3)] + levels

    def __repr__(self):
        return repr(vars(self))

    def chance(self, probability):
        return self.random.random() < probability

    def answers(self, form):
        """The $ORIGIN of the copy that each user reached. None if the program did not start."""
        files = [self._install(level, form) for level in range(3)]
        env = {"PWD": self.machine.home, "NEXT_0": files[1], "NEXT_1": files[2]}
        path = [self.library_path]
        if form in ("private", "dropin"):
            shim = build.link(form, "cudart")[1]
            env |= {"LD_PRELOAD": shim} if self.shim_is_preloaded else {}
            path += [] if self.shim_is_preloaded else [str(shim.parent)]
        path = ":".join(filter(None, path))
        command = [files[0]]
        if self.through_loader:
            command = [elf.interpreter(files[0]), "--library-path", path, files[0]]
        elif path:
            env["LD_LIBRARY_PATH"] = path
        done = self.machine.run(*command, *self.arguments, check=False, **env)
        if done.returncode == 127:
            return None
        assert (done.returncode, done.stderr) == (0, ""), f"{form}: {done.stderr} {self}"
        return [os.path.normpath(line) for line in done.stdout.splitlines()]

    def _scatter_copies(self):
        stored = self.machine.put("store/libcudart.so.13.0.1", copy())
        for folder in FOLDERS:
            places = [folder] if self.chance(0.6) else []
            places += [f"{folder}/{sub}" for sub in SUBFOLDERS if self.chance(0.2)]
            for place in places:
                if self.chance(0.3):
                    self.machine.link(f"{place}/libcudart.so.13", stored)
                else:
                    self.machine.install(place, copy())
        if self.chance(0.2):
            self.machine.install("/usr/local/cuda/lib64", copy())

    def _path(self):
        spellings = self.random.choices(SPELLINGS, k=self.random.randint(2, 4))
        return ":".join(
            each.format(self.random.choice(FOLDERS), home=self.machine.home) for each in spellings
        )

    def _install(self, level, form):
        module = self.modules[level]
        built = _built(level, module.uses and form, level < 2 and module.opens_next)
        file = self.machine.put(f"m{level}/module{level}", built)
        if module.tag:
            force = ["--force-rpath"] if module.tag == "RPATH" else []
            build.run(build.tool("patchelf"), *force, "--set-rpath", module.run_path, file)
        return file


def _built(level, form, opens_next):
    flags = [f"-DLEVEL={level}", "-Wl,--no-as-needed"]
    if form:
        library = build.link(form, "cudart")[form != "static"] if form != "direct" else copy()
        flags += ["-DUSES", library]
    if opens_next:
        flags.append("-DOPENS")
    elif level < 2:  # The name inside this empty library becomes the need.
        name = f"-Wl,-soname,$ORIGIN/../m{level + 1}/module{level + 1}"
        flags.append(build.shared_library("int empty;\n", "", name))
    return build.compile_c("chain.c", *flags, *(["-shared", "-fPIC"] if level else ["-rdynamic"]))


def compare(machine, seed):
    """Whether direct linking found a copy. If so, each form must have found the same."""
    layout = Layout(machine, seed)
    direct = layout.answers("direct")
    for form in build.FORMS if direct else ():
        assert layout.answers(form) == direct, f"seed {seed}, {form}: {layout}"
    return bool(direct)
