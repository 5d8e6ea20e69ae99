#pragma once

#include <stdexcept>

namespace abreast {

/// The base of every error that Abreast throws. Messages begin with the op at fault.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Shapes or sizes that do not fit together.
class ShapeError : public Error {
 public:
  using Error::Error;
};

/// An element type that an op or an input does not take.
class TypeError : public Error {
 public:
  using Error::Error;
};

/// An index, window or axis out of range.
class IndexError : public Error {
 public:
  using Error::Error;
};

/// A run-time assertion that did not hold.
class AssertionError : public Error {
 public:
  using Error::Error;
};

/// A device or library that is missing, has failed or is out of memory.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// A device has no room for a tensor.
class MemoryError : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

/// A bug in Abreast, not in the program that uses it.
class InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace abreast
