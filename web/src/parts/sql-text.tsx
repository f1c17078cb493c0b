import { PostgreSQL, SQLDialect } from "@codemirror/lang-sql";
import { highlightCode, tagHighlighter, tags } from "@lezer/highlight";
import { type ReactNode, useMemo } from "react";
import { Snippet } from "./layout.tsx";

// A short list, since the standard's would colour and suggest many words that are common names of columns.
const KEYWORDS = `add all alter and anti any as asc asof between bronze by case cast check column conflict create cross
  current delete desc describe distinct do drop else end except exclude execute exists explain filter first from full group
  having if ilike in inner insert intersect interval into is join key last lateral left like limit matched materialized merge
  natural not nothing nulls of offset on or order outer over partition pivot previous primary qualify recursive rename replace
  right schedule select semi set show table task then to trigger try_cast union unpivot update using values version versions
  view when where window with`;
const TYPES = "bigint blob boolean date decimal double float integer json smallint timestamptz uuid varchar";
const FUNCTIONS = `approx_quantile avg coalesce contains count date_trunc epoch_ms has_term has_token histogram_quantile lag length
  line_time local_time lower max metric_points metric_steps min now parse_logfmt parse_syslog
  quantile_cont quantile_disc regexp_extract regexp_matches round split_part starts_with strftime sum time_bucket unnest`;
const words = (text: string) => text.split(/\s+/).join(" ");

export const dialect = SQLDialect.define({
  operatorChars: PostgreSQL.spec.operatorChars,
  doubleDollarQuotedStrings: true,
  specialVar: ":",
  caseInsensitiveIdentifiers: true,
  keywords: words(KEYWORDS),
  types: TYPES,
  builtin: words(FUNCTIONS),
});

export const SYNTAX = [
  { tag: [tags.keyword, tags.typeName, tags.bool, tags.null], name: "keyword" },
  { tag: tags.string, name: "string" },
  { tag: tags.special(tags.string), name: "name" },
  { tag: [tags.number, tags.special(tags.name)], name: "number" },
  { tag: tags.comment, name: "comment" },
];

const highlighter = tagHighlighter(SYNTAX.map(({ tag, name }) => ({ tag, class: `syntax-${name}` })));

/** A task's text begins where its first word stood, so the later lines keep an indent that the first has lost. */
function dedent(text: string): string {
  const indents = [...text.matchAll(/\n( *)\S/g)].map(([, spaces = ""]) => spaces.length);
  return indents.length === 0 ? text : text.replaceAll(`\n${" ".repeat(Math.min(...indents))}`, "\n");
}

export function SqlText({ text }: { text: string }) {
  const pieces = useMemo(() => {
    const shown = dedent(text);
    const found: ReactNode[] = [];
    const add = (code: string, className: string) =>
      found.push(
        <span key={found.length} className={className}>
          {code}
        </span>,
      );
    highlightCode(shown, dialect.language.parser.parse(shown), highlighter, add, () => found.push("\n"));
    return found;
  }, [text]);
  return <Snippet text={text}>{pieces}</Snippet>;
}
