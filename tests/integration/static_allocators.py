"""Archives of the allocators that programs compile in. The benchmark uses them too."""

import re
import subprocess
from pathlib import Path

PUBLIC = r"(malloc|calloc|realloc|free|posix_memalign|aligned_alloc|[mrxsdn]+allocx|mallctl\w*)"


def call(*command: str | Path, folder: Path | None = None) -> str:
    return subprocess.run(
        command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True, timeout=600
    ).stdout


def system_archive(name: str) -> Path:
    return Path(call("gcc", f"-print-file-name=lib{name}.a").strip())


def rust_jemalloc(folder: Path) -> Path:
    """Debian's jemalloc with the prefix that Rust's crate gives it, so malloc stays glibc's."""
    archive, original = folder / "librjem.a", system_archive("jemalloc_pic")
    symbols = call("nm", "--quiet", "--defined-only", "--extern-only", "-j", original).split()
    renamed = {name for name in symbols if re.fullmatch(rf"je_.*|__libc_.*|{PUBLIC}", name)}
    renamed |= {"memalign", "valloc", "malloc_usable_size"}
    (folder / "renamed").write_text("".join(f"{name} _rjem_{name}\n" for name in renamed))
    call("objcopy", "--strip-debug", "--redefine-syms", folder / "renamed", original, archive)
    call("ar", "d", archive, "jemalloc_cpp.pic.o")
    return archive


def mimalloc_source(folder: Path) -> Path:
    """Debian has no archive of mimalloc. This fetches its source package, with lists of its own."""
    if not (folder / "mimalloc").exists():
        (folder / "lists" / "partial").mkdir(parents=True, exist_ok=True)
        sources = Path("/etc/apt/sources.list.d/debian.sources").read_text()
        (folder / "debian.sources").write_text(re.sub("Types:.*", "Types: deb-src", sources))
        places = {"Etc::SourceParts": folder, "State::Lists": folder / "lists", "Cache": folder}
        apt = ["apt-get", "-qq", *(f"-oDir::{name}={path}" for name, path in places.items())]
        call(*apt, "update")
        call(*apt, "source", "--download-only", "mimalloc", folder=folder)
        packed = next(folder.glob("mimalloc_*.orig.tar.*"))
        call("tar", "xf", packed, "--one-top-level=mimalloc", "--strip-components=1", folder=folder)
    return folder / "mimalloc"


def mimalloc(folder: Path, replaces_malloc: bool) -> Path:
    source = mimalloc_source(folder)
    archive = folder / ("libmi_override.a" if replaces_malloc else "libmi_beside.a")
    if not archive.exists():
        flags = ["-O2", "-fPIC", "-DNDEBUG", "-ftls-model=initial-exec", "-fno-builtin-malloc"]
        flags += ["-DMI_MALLOC_OVERRIDE"] * replaces_malloc
        flags += ["-fexceptions", "-fvisibility=hidden", f"-I{source}/include"]
        call("gcc", *flags, "-c", source / "src" / "static.c", "-o", archive.with_suffix(".o"))
        call("ar", "rcs", archive, archive.with_suffix(".o"))
    return archive
