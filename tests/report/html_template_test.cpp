#include "report/page/html_template.h"

#include <gtest/gtest.h>

#include <array>

#include "base/json.h"

namespace stoker {
namespace {

std::string fill(std::string_view text, std::string_view data) {
  const std::array<EmbeddedFile, 2> files{{{"page", text}, {"part", "<i>{{name}}</i>"}}};
  const Filters filters{{"tagged", [](const Json& value) { return "<" + dump_json(value) + ">"; }}};
  return fill_html(files, "page", parse_json(data), filters);
}

TEST(HtmlTemplate, ValuesStayText) {
  EXPECT_EQ(fill("{{a}} {{b.c|tagged}}", R"({"a": "<b>\"&{{b.c}}\u0000", "b": {"c": 1}})"),
            "&lt;b&gt;&quot;&amp;{{b.c}}? &lt;1&gt;");
}

TEST(HtmlTemplate, RepeatsSectionsAndLooksOutwardsForNames) {
  EXPECT_EQ(fill("{{?rows}}[{{#rows}}{{>part}}{{#cells}}{{.}}{{/cells}}{{/rows}}]{{/rows}}",
                 R"({"name": "x", "rows": [{"name": "y", "cells": [1, 2]}, {"cells": []}]})"),
            "[<i>y</i>12<i>x</i>]");
}

TEST(HtmlTemplate, KnowsWhichValuesAreSet) {
  EXPECT_EQ(fill("{{#all}}{{?.}}y{{/.}}{{^.}}n{{/.}}{{/all}}",
                 R"({"all": [null, false, 0, 0.0, "", [], {}, true, 0.5, "0", [0]]})"),
            "nnnnnnnyyyy");
}

TEST(HtmlTemplate, RefusesMistakes) {
  for (const char* text : {"{{b}}", "{{a", "{{#a}}", "{{#a}}{{/b}}", "{{/a}}", "{{a|none}}", "{{>none}}"})
    EXPECT_THROW(fill(text, R"({"a": 1})"), InternalError) << text;
}

}  // namespace
}  // namespace stoker
