// The part of XLA's foreign function interface that a handler needs, after version 0.6 of its c_api.h. The declarations
// are our own, so that JAX is not needed to build. Later versions add fields only at the ends.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace abreast::python::xla {

inline constexpr int major_version = 0, minor_version = 6;
inline constexpr int metadata_extension = 1, invalid_argument = 3;

struct Extension {
  std::size_t bytes;
  int type;
  Extension* next;
};

/// How most structs begin.
struct Header {
  std::size_t bytes;
  Extension* extensions = nullptr;
};

struct Version {
  Header header;
  int major, minor;
};

/// In place of a call, XLA may ask what a handler is.
struct MetadataRequest {
  struct Metadata {
    std::size_t bytes;
    Version version;
    std::uint32_t traits;
    std::int64_t state_type;
  };

  Extension extension;
  Metadata* metadata;
};

struct Buffer {
  Header header;
  int type;
  void* data;
  std::int64_t rank;
  const std::int64_t* lengths;
};

struct Buffers {
  Header header;
  std::int64_t count;
  const int* kinds;
  const Buffer* const* buffers;
};

struct Scalar {
  int type;
  const void* value;
};

struct Attributes {
  Header header;
  std::int64_t count;
  const int* kinds;
  const void* names;
  const Scalar* const* values;
};

struct ErrorRequest {
  Header header;
  const char* message;
  int code;
};

/// A question about the running call.
template <class Answer>
struct Query {
  Header header;
  void* context;
  Answer answer = {};
};

/// Each routine gives an error, or null.
struct Api {
  Header header;
  Version version;
  const void* internal;
  void* (*make_error)(ErrorRequest*);
  std::array<const void*, 3> before_stream;
  void* (*stream)(Query<void*>*);
  std::array<const void*, 12> before_device;
  void* (*device)(Query<std::int32_t>*);
};

struct CallFrame {
  Header header;
  const Api* api;
  void* context;
  int stage;
  Buffers arguments, results;
  Attributes attributes;
};

}  // namespace abreast::python::xla
