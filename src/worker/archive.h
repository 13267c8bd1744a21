#pragma once

// Values to bytes and back. Numbers keep their bits, so infinities and 64-bit seeds arrive unchanged.
// A struct takes part through an overload of `fields(Tag, T&)` that returns a tuple of references.

#include <bit>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>
#include <vector>

#include "base/error.h"

namespace stoker::archive {

static_assert(std::endian::native == std::endian::little, "both ends must order bytes alike");

// Lets overloads of `fields` be declared after this header, in this namespace.
struct Tag {};

template <class T>
concept Scalar = std::is_arithmetic_v<T> || std::is_enum_v<T>;

class Writer {
 public:
  std::string take() { return std::move(bytes_); }

  template <class T>
  void put(const T& value) {
    if constexpr (Scalar<T>)
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    else  // The cast lets one list of fields serve both directions; nothing is written through it.
      std::apply([&](const auto&... field) { (put(field), ...); }, fields(Tag{}, const_cast<T&>(value)));
  }

  void put(const std::string& text) {
    put<uint64_t>(text.size());
    bytes_ += text;
  }

  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }

  template <class T>
  void put(const std::vector<T>& values) {
    put<uint64_t>(values.size());
    for (const T& value : values) put(value);
  }

  template <class Key, class Value>
  void put(const std::map<Key, Value>& entries) {
    put<uint64_t>(entries.size());
    for (const auto& entry : entries) {
      put(entry.first);
      put(entry.second);
    }
  }

  template <class... Kinds>
  void put(const std::variant<Kinds...>& value) {
    put<uint64_t>(value.index());
    std::visit([this](const auto& held) { this->put(held); }, value);
  }

 private:
  std::string bytes_;
};

// Throws EnvironmentError where the bytes do not fit the type.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : bytes_(bytes) {}

  void expect_end() const { require(bytes_.empty()); }

  template <class T>
  void get(T& value) {
    if constexpr (Scalar<T>)
      take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    else
      std::apply([&](auto&... field) { (get(field), ...); }, fields(Tag{}, value));
  }

  void get(bool& value) { value = next<uint8_t>() != 0; }
  void get(std::string& text) { text = take(next<uint64_t>()); }

  template <class T>
  void get(std::optional<T>& value) {
    value.reset();
    if (next<bool>()) value = next<T>();
  }

  template <class T>
  void get(std::vector<T>& values) {
    values.clear();
    for (auto left = next<uint64_t>(); left > 0; --left) values.push_back(next<T>());
  }

  template <class Key, class Value>
  void get(std::map<Key, Value>& entries) {
    entries.clear();
    for (auto left = next<uint64_t>(); left > 0; --left) get(entries[next<Key>()]);
  }

  template <class... Kinds>
  void get(std::variant<Kinds...>& value) {
    const auto wanted = next<uint64_t>();
    require(wanted < sizeof...(Kinds));
    uint64_t index = 0;
    ((index++ == wanted ? get(value.template emplace<Kinds>()) : void()), ...);
  }

 private:
  static void require(bool holds) {
    if (!holds) throw EnvironmentError("a message between stoker and its worker is damaged");
  }

  template <class T>
  T next() {
    T value{};
    get(value);
    return value;
  }

  std::string_view take(size_t count) {
    require(count <= bytes_.size());
    const std::string_view taken = bytes_.substr(0, count);
    bytes_.remove_prefix(count);
    return taken;
  }

  std::string_view bytes_;
};

}  // namespace stoker::archive
