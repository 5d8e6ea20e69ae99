#include "codegen/standalone/library.h"

#include <fmt/format.h>
#include <llvm/Object/ArchiveWriter.h>

#include <array>
#include <deque>

#include "codegen/cpu/compiler.h"
#include "codegen/standalone/driver.h"
#include "codegen/standalone/workspace.h"
#include "ir/interruption.h"
#include "runtime/processor.h"

namespace abreast::codegen::standalone {
namespace {

struct InstructionSet {
  std::string_view name, processor;
  int vector_bytes;
};

#ifdef __x86_64__
constexpr std::array<InstructionSet, 4> named_sets = {{{"x86-64", "x86-64", 16},
                                                       {"x86-64-v2", "x86-64-v2", 16},
                                                       {"x86-64-v3", "x86-64-v3", 32},
                                                       {"x86-64-v4", "x86-64-v4", 64}}};
#else
constexpr std::array<InstructionSet, 1> named_sets = {{{"armv8-a", "generic", 16}}};
#endif

/// The host's has no processor's name.
InstructionSet instruction_set_named(const std::string& name) {
  if (name == "native") return {"native", "", runtime::host_processor().target().vector_bytes};
  std::string known = "native";
  for (const InstructionSet& set : named_sets) {
    if (set.name == name) return set;
    known += fmt::format(", {}", set.name);
  }
  throw Error(fmt::format("export: there is no instruction set \"{}\"; the sets are {}", name, known));
}

}  // namespace

ir::Target target_for(const std::string& instruction_set) {
  return {.vector_bytes = instruction_set_named(instruction_set).vector_bytes, .is_bare = true};
}

bool has_fixed_memory(const runtime::Plan& plan, int argument_slots) {
  return lay_out(plan, argument_slots, 0).has_value();
}

std::string archive_of(const Library& library) {
  const InstructionSet set = instruction_set_named(library.instruction_set);
  const cpu::Compiler compiler =
      set.processor.empty() ? cpu::Compiler::for_host(set.vector_bytes) : cpu::Compiler(std::string(set.processor));
  // The members refer to these.
  std::deque<std::string> texts;
  std::vector<llvm::NewArchiveMember> members;
  const auto add = [&](const std::string& name, const std::string& source) {
    ir::heed_interruption();
    const std::string& object = texts.emplace_back(compiler.object_of(source, name));
    members.emplace_back(llvm::MemoryBufferRef(object, texts.emplace_back(name + ".o")));
  };

  KernelNames names;
  for (const runtime::Plan& plan : library.plans) {
    for (const runtime::KernelSource& kernel : plan.kernels) {
      const std::string name = fmt::format("{}_kernel{}", library.name, names.size());
      if (names.emplace(kernel.text, name).second) add(name, kernel.text);
    }
  }
  add(library.name, driver_of(library, names));

  auto archive =
      llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NormalSymtab, llvm::object::Archive::K_GNU,
                                 /*Deterministic=*/true, /*Thin=*/false);
  if (!archive) ir::bug("LLVM could not make an archive: " + llvm::toString(archive.takeError()));
  return (*archive)->getBuffer().str();
}

}  // namespace abreast::codegen::standalone
