// Helpers that tests of every room share.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <initializer_list>
#include <random>
#include <string_view>

#include "bp5/base/bytes.hpp"
#include "bp5/base/error.hpp"

namespace bp5 {

/// The same sequence with every standard library.
class Random {
 public:
  explicit Random(u64 seed) : engine_(seed) {}

  u64 below(u64 limit) { return engine_() % limit; }

  Bytes bytes(std::size_t size) {
    Bytes result(size);
    for (std::byte& byte : result) byte = static_cast<std::byte>(engine_());
    return result;
  }

 private:
  std::mt19937_64 engine_;
};

template <class T>
Bytes packed(std::initializer_list<T> values) {
  return copy_of(std::as_bytes(std::span(values)));
}

/// A copy of `bytes` with `value` stored at `offset`.
template <class T>
Bytes patched(Bytes bytes, std::size_t offset, std::type_identity_t<T> value) {
  store(&bytes[offset], value);
  return bytes;
}

inline testing::AssertionResult error_is(const Error& error, Fault fault, std::string_view text) {
  if (error.fault() == fault && std::string_view(error.what()).find(text) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "fault " << int(error.fault()) << ": " << error.what();
}

template <class Action>
testing::AssertionResult fails_with(Fault fault, std::string_view text, Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error_is(error, fault, text);
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

/// Whether `action` returns, or else blames `file` as damaged or unsupported.
template <class Action>
testing::AssertionResult works_or_blames(std::string_view file, Action action) {
  try {
    action();
  } catch (const Error& error) {
    const Fault fault = error.fault();
    const bool is_unsupported = fault == Fault::unsupported || fault == Fault::later_version ||
                                fault == Fault::other_machine;
    return error_is(error, is_unsupported || error.is_damage() ? fault : Fault::damaged, file);
  }
  return testing::AssertionSuccess();
}

}  // namespace bp5

/// Expects an `Error` with `Fault::kind` and `text` in its message.
#define EXPECT_FAULT(statement, kind, text) \
  EXPECT_TRUE(::bp5::fails_with(::bp5::Fault::kind, text, [&] { statement; }))
