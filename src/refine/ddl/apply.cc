#include "refine/ddl/apply.h"

#include <algorithm>
#include <format>
#include <list>
#include <ranges>

#include "base/core/text.h"
#include "engine/sql/location.h"
#include "engine/sql/names.h"

namespace ingot {
namespace {

// Nothing for a statement that creates nothing.
std::optional<std::pair<ObjectKind, Name>> CreatedBy(const Definition& definition) {
  if (const auto* table = std::get_if<CreateTable>(&definition)) return {{ObjectKind::kTable, table->name}};
  if (const auto* view = std::get_if<CreateView>(&definition)) return {{ObjectKind::kView, view->name}};
  if (const auto* view = std::get_if<CreateMaterializedView>(&definition))
    return {{ObjectKind::kMaterializedView, view->name}};
  if (const auto* task = std::get_if<CreateTask>(&definition)) return {{ObjectKind::kTask, task->name}};
  if (const auto* trigger = std::get_if<CreateTrigger>(&definition)) return {{ObjectKind::kTrigger, trigger->name}};
  if (const auto* alert = std::get_if<CreateAlert>(&definition)) return {{ObjectKind::kAlert, alert->name}};
  return std::nullopt;
}

class Applier {
 public:
  Applier(Definer& definer, bool prunes) : definer_(definer), prunes_(prunes) {}

  std::vector<std::string> Apply(std::span<const SqlFile> files) {
    for (const SqlFile& file : files) Located({&file}, [&] { Read(file); });
    // More likely than not, a file was cut short or a folder is the wrong one.
    if (prunes_ && wanted_.empty())
      Fail(ErrorKind::kInvalid, "the files define nothing, so --prune would drop everything");
    // Renames come first, as the rest is written with the new names.
    std::erase_if(steps_, [&](const Step& step) { return Located(step, [&] { return TakeRename(step.definition); }); });
    FindLacking();
    // A task fills its target's columns by their places, so tables are settled before any is checked.
    const auto is_of_table = [](const Step& step) {
      return std::holds_alternative<CreateTable>(step.definition) || std::holds_alternative<AddColumn>(step.definition);
    };
    steps_.sort([&](const Step& one, const Step& other) { return is_of_table(one) && !is_of_table(other); });
    // Those that fail may need a later one.
    while (!steps_.empty()) {
      std::multimap<bool, Error> errors;
      if (std::erase_if(steps_, [&](const Step& step) { return Try(step, errors); }) == 0)
        throw Error(errors.begin()->second);
    }
    return std::move(lacking_);
  }

 private:
  struct Step {
    const SqlFile* file = nullptr;  // Null for a DROP.
    size_t offset = 0;
    Definition definition;
  };

  const Definitions& definitions() const { return *definer_.snapshot().definitions; }

  template <typename Call>
  static std::invoke_result_t<Call> Located(const Step& step, const Call& call) {
    try {
      return call();
    } catch (const Error& error) {
      if (step.file == nullptr) throw Error(error.kind(), error.what());
      throw Locate(error, step.file->text, step.file->name, step.offset);
    }
  }

  void Read(const SqlFile& file) {
    for (const Statement& statement : ParseScript(file.text)) {
      const auto* definition = std::get_if<Definition>(&statement.body);
      if (definition == nullptr || std::holds_alternative<CreateTableAs>(*definition))
        FailAt(statement.sql.offset,
               "apply takes definitions alone, as it is run again and again; ingot sql runs the rest");
      if (std::holds_alternative<Drop>(*definition) || std::holds_alternative<DropColumn>(*definition) ||
          std::holds_alternative<WidenColumn>(*definition))
        FailAt(
            statement.sql.offset,
            "the files say what there is to be: change or remove the CREATE itself, and --prune drops what they lack");
      if (const auto created = CreatedBy(*definition);
          created && !wanted_.insert({{created->first, created->second.text}, file.name}).second) {
        FailAt(created->second.offset, "the {} {} is defined in {} already", NounFor(created->first),
               created->second.text, wanted_.at({created->first, created->second.text}));
      }
      if (const auto* added = std::get_if<AddColumn>(definition))
        added_columns_.emplace(added->table.text, Lower(added->column.name));
      steps_.push_back({&file, statement.sql.offset, *definition});
    }
  }

  // One that has been made stays in the files, and does nothing.
  bool TakeRename(const Definition& definition) {
    if (const auto* rename = std::get_if<RenameTable>(&definition)) {
      if (definitions().tables.contains(rename->table.text) && !definitions().tables.contains(rename->name.text))
        definer_.Apply(definition);
      return true;
    }
    const auto* rename = std::get_if<RenameColumn>(&definition);
    const Table* table = rename != nullptr ? definitions().FindTable(rename->table.text) : nullptr;
    if (table != nullptr && table->FindColumn(rename->column.Unquoted()) != nullptr &&
        table->FindColumn(rename->name.Unquoted()) == nullptr)
      definer_.Apply(definition);
    return rename != nullptr;
  }

  void FindLacking() {
    std::list<Step> drops;
    const auto consider = [&](ObjectKind kind, const std::string& name) {
      if (wanted_.contains({kind, name})) return;
      if (prunes_) return drops.push_back({.definition = Drop{kind, {name}, std::nullopt, /*if_exists=*/true}});
      lacking_.push_back(std::format("{} {}", NounFor(kind), name));
    };
    for (const std::string& name : std::views::keys(definer_.alerts())) consider(ObjectKind::kAlert, name);
    for (const auto& [name, trigger] : definitions().triggers) {
      if (!definitions().GetTask(trigger.task_id).is_view) consider(ObjectKind::kTrigger, name);
    }
    for (const auto& [name, task] : definitions().tasks)
      consider(task.is_view ? ObjectKind::kMaterializedView : ObjectKind::kTask, name);
    for (const std::string& name : std::views::keys(definitions().views)) consider(ObjectKind::kView, name);
    // Landing makes those by itself, and they hold what cannot be derived again.
    for (const auto& [name, table] : definitions().tables) {
      if (!table.IsLanding() && !table.is_derived()) consider(ObjectKind::kTable, name);
    }
    steps_.splice(steps_.begin(), drops);
  }

  bool Try(const Step& step, std::multimap<bool, Error>& errors) {
    try {
      Located(step, [&] { Take(step.definition); });
      return true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInvalid && error.kind() != ErrorKind::kNotFound &&
          error.kind() != ErrorKind::kData)
        throw;
      // That something is missing, or is still in use, may only follow from another failure, so it goes last.
      const auto* drop = std::get_if<Drop>(&step.definition);
      const auto takes_its_name = [&](const auto& wanted) { return wanted.first.second == drop->name.text; };
      errors.emplace(
          drop != nullptr ? std::ranges::none_of(wanted_, takes_its_name) : error.kind() == ErrorKind::kNotFound,
          error);
      return false;
    }
  }

  void Take(Definition definition) {
    if (const auto* table = std::get_if<CreateTable>(&definition)) AlterColumnsFor(*table);
    std::visit(
        []<typename Statement>(Statement& statement) {
          if constexpr (requires { statement.if_exists = IfExists::kReplace; })
            statement.if_exists = std::is_same_v<Statement, CreateTable> || std::is_same_v<Statement, AddColumn>
                                      ? IfExists::kMustMatch
                                      : IfExists::kReplace;
        },
        definition);
    definer_.ApplyOrLeave(definition);
  }

  void AlterColumnsFor(const CreateTable& wanted) {
    const Table* found = definitions().FindTable(wanted.name.text);
    if (found != nullptr && found->holds_lines()) definer_.ApplyOrLeave(SetBronzeOptions{wanted.name, wanted.bronze});
    if (found == nullptr || wanted.fixed_kind || found->IsLanding() || found->is_derived()) return;
    const Table table = *found;
    const auto token_of = [&](const std::string& quoted) {
      return Token{TokenKind::kQuotedName, quoted, wanted.name.offset};
    };
    for (const Column& column : table.columns) {
      const std::string quoted = QuoteName(column.name);
      const auto clause = std::ranges::find(wanted.columns, Lower(column.name),
                                            [](const ColumnClause& one) { return Lower(one.name); });
      if (clause != wanted.columns.end()) {
        definer_.ApplyOrLeave(WidenColumn{wanted.name, token_of(quoted), clause->type});
      } else if (!added_columns_.contains({table.name, Lower(column.name)})) {
        if (!prunes_) {
          FailAt(wanted.name.offset,
                 "{0} has the column {1}, which the files lack. --prune drops it, and ALTER TABLE {2} RENAME COLUMN "
                 "{3} TO … among them renames it",
                 table.name, column.name, NameInSql(table.name), ColumnInSql(column.name));
        }
        definer_.ApplyOrLeave(DropColumn{wanted.name, token_of(quoted)});
      }
    }
    for (const ColumnClause& clause : wanted.columns) {
      if (table.FindColumn(clause.name) != nullptr) continue;
      if (clause.not_null)
        FailAt(clause.offset, "{} cannot be NOT NULL, as the rows that {} has read it as NULL", clause.name,
               table.name);
      definer_.ApplyOrLeave(AddColumn{wanted.name, IfExists::kMustMatch, clause});
    }
  }

  Definer& definer_;
  bool prunes_;
  std::list<Step> steps_;
  std::map<std::pair<ObjectKind, std::string>, std::string> wanted_;  // The file of each.
  std::set<std::pair<std::string, std::string>> added_columns_;       // Each after its table.
  std::vector<std::string> lacking_;
};

}  // namespace

std::vector<std::string> ApplyFiles(Definer& definer, std::span<const SqlFile> files, bool prunes) {
  return Applier(definer, prunes).Apply(files);
}

}  // namespace ingot
