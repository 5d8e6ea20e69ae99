// From LLVM IR to machine code.
#pragma once

#include <string>
#include <utility>

namespace abreast::codegen::cpu {

/// Once, before any other use of LLVM.
void initialise_llvm();

/// Calls share no object of LLVM's, so they may run at once.
class Compiler {
 public:
  /// By LLVM's name for a processor of this machine's architecture.
  explicit Compiler(std::string processor, std::string features = {});
  /// With the host's instructions, less those for wider registers.
  static Compiler for_host(int vector_bytes);

  /// Its version, options and target.
  std::string identity() const;
  /// With a `private_name`, the module's kernel, if it has one, takes that name and is hidden from other libraries.
  std::string object_of(const std::string& source, const std::string& private_name = {}) const {
    return translate(source, private_name, /*as_text=*/false);
  }
  std::string assembly_of(const std::string& source) const { return translate(source, {}, /*as_text=*/true); }

 private:
  std::string translate(const std::string& source, const std::string& private_name, bool as_text) const;

  std::string triple_, processor_, features_;
};

}  // namespace abreast::codegen::cpu
