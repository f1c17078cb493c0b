#pragma once
// Takes changes through a query that only filters, projects and joins. Its rows before a refresh are those kept and
// those removed, and its rows after are those kept and those added. Each of these is a query of its own over the same
// parts of its sources. A row may be both removed and added.

#include "engine/view/view_plan.h"

namespace ingot {

// Which rows of a source a query reads.
enum class Part { kBefore, kAfter, kKept, kAdded, kRemoved };

// What for. A row may be bad for one of these and good for another, so each sets rows aside by itself.
enum class Purpose {
  kAfter,
  kBefore,
  kProbe,  // To find the rows that meet a changed one.
};

struct Reading {
  Part part = Part::kAfter;
  Purpose purpose = Purpose::kAfter;
};

void MarkReading(duckdb::BaseTableRef& source, Reading reading);
Reading ReadingOf(duckdb::BaseTableRef& source);

// A copy that reads the same of all its sources.
QueryPtr Marked(const duckdb::QueryNode& query, Reading reading = {});

struct SourceChange {
  bool adds = false;
  bool removes = false;
};

// By name, those that have changed.
using SourceChanges = std::map<std::string, SourceChange>;

struct Delta {
  QueryPtr added;  // Either is null if there are none.
  QueryPtr removed;
  std::string obstacle;  // What the changes cannot be taken through, as in "a LIMIT". Then both are null.
  bool has_probes = false;
};

Delta DeltaOf(const duckdb::QueryNode& query, const SourceChanges& changes, PlanHost& host);

// What a query has, apart from those inside it, that makes each row depend on others. Empty if nothing does.
std::string WhyRecomputed(duckdb::QueryNode& query, PlanHost& host);

bool HasWindow(duckdb::SelectNode& select);

}  // namespace ingot
