// LLVM's C interface, which is stable between versions, with C++'s ownership and errors.
#pragma once

#include <fmt/core.h>
#include <llvm-c/Core.h>
#include <llvm-c/Error.h>

#include <memory>
#include <string>
#include <string_view>

#include "ir/failure.h"

namespace abreast::codegen::cpu {

template <class T>
auto own(T* pointer, void (*dispose)(T*)) {
  return std::unique_ptr<T, void (*)(T*)>(pointer, dispose);
}

inline std::string take(char* message) { return message == nullptr ? "" : own(message, LLVMDisposeMessage).get(); }

inline void check(LLVMErrorRef error, std::string_view action) {
  if (error == nullptr) return;
  const auto message = own(LLVMGetErrorMessage(error), LLVMDisposeErrorMessage);
  throw DeviceError(fmt::format("function: LLVM could not {} a kernel: {}", action, message.get()));
}

inline void check(LLVMBool failed, char*& message, std::string_view action) {
  const std::string text = take(message);
  message = nullptr;
  if (failed != 0) ir::bug(fmt::format("LLVM could not {} a kernel: {}", action, text));
}

inline LLVMMemoryBufferRef buffer_of(const std::string& bytes) {
  return LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes.data(), bytes.size(), "kernel");
}

}  // namespace abreast::codegen::cpu
