#pragma once

#include <string>
#include <string_view>

#include "front/lake/lake.h"
#include "storage/catalog/jobs.h"

namespace ingot {

// The body of POST /api/v1/query.
struct QueryRequest {
  std::string sql;
  std::string format = "json";
  bool is_read_only = false;
  ScriptOptions options;
  std::optional<std::string> id;  // By which its sender can cancel it.
  std::optional<int64_t> result;  // The only one to send, counted from 1.
};

// Fails with kInvalid.
QueryRequest ParseQueryRequest(std::string_view json);

// The bodies of POST /api/v1/runs and PATCH /api/v1/runs/TID. These fail with kInvalid.
JobStart ParseJobStart(std::string_view json);
JobReport ParseJobReport(std::string_view json);

}  // namespace ingot
