"""From LLVM instructions to machine code, and from machine code to a function to call."""

import ctypes
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir

from nonlin.kernels.vector.lanes import ELEMENTS, Lanes, writing_to
from nonlin.kernels.vector.linking import variables
from nonlin.kernels.vector.machine import FEATURES, PROCESSOR, TRIPLE

_NAME = "kernel"


def generate(write_body: Callable[[Lanes], None]) -> bytes:
    """Compile a function of one int64 to an object file."""
    module, machine = ir.Module(), _target_machine()
    module.triple, module.data_layout = TRIPLE, str(machine.target_data)
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [ELEMENTS["int64"]]), _NAME)
    function.attributes.add("nounwind")
    builder = ir.IRBuilder(function.append_basic_block())
    with writing_to(builder):
        write_body(Lanes(function.args[0]))
    builder.ret_void()
    # A context of its own, since LLVM frees constants and types only with their context.
    with llvm.create_context() as context, llvm.parse_assembly(str(module), context) as parsed:
        parsed.verify()
        _optimise(parsed, machine)
        return bytes(machine.emit_object(parsed))


def load(
    object_file: bytes, numbers: Sequence[float], targets: Sequence[Any]
) -> Callable[[int], None]:
    """Return the object file's function, linked to these numbers and ctypes objects.

    Its memory is freed when the last reference goes.
    """
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
    engine.finalize_object()
    addresses = [ctypes.cast(one, ctypes.c_void_p).value or 0 for one in targets]
    for name, value in variables(numbers, addresses).items():
        if address := engine.get_global_value_address(name):
            ctypes.memmove(address, value.tobytes(), value.nbytes)
    function = ctypes.CFUNCTYPE(None, ctypes.c_int64)(engine.get_function_address(_NAME))
    vars(function)["owner"] = engine, object_file, targets  # keeps them alive
    return function


def _optimise(module: Any, machine: Any) -> None:
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.slp_vectorization = False  # kernels choose their own vectors
    pass_builder = llvm.create_pass_builder(machine, options)
    passes = pass_builder.getModulePassManager()
    passes.run(module, pass_builder)
    # llvmlite's `close` inherits the wrong method, and leaks about 100 KB a kernel.
    with suppress(AttributeError):
        llvm.newpassmanagers.NewPassManager._dispose(passes)
        passes.detach()


def _target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(TRIPLE)
    return target.create_target_machine(
        cpu=PROCESSOR,
        features=FEATURES,
        opt=3,
        reloc="static" if target.name.startswith("x86") else "default",
        codemodel="jitdefault",
        jit=True,
    )
