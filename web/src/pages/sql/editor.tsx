import {
  acceptCompletion,
  autocompletion,
  closeBrackets,
  closeBracketsKeymap,
  insertBracket,
  moveCompletionSelection,
} from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { bracketMatching, HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { Annotation, Compartment, Prec } from "@codemirror/state";
import { EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { type Ref, useEffect, useEffectEvent, useImperativeHandle, useRef } from "react";
import { SYNTAX } from "../../parts/sql-text.tsx";
import { languageFor, type Schema } from "./completion.ts";

const look = EditorView.theme({
  "&": { height: "100%" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", fontSize: "12.5px", lineHeight: "20px" },
  ".cm-content": { padding: "10px 0", caretColor: "var(--text)" },
  ".cm-gutters": { background: "var(--surface)", border: "none", color: "var(--faint)", paddingLeft: "8px" },
  ".cm-placeholder": { color: "var(--faint)" },
  "&.cm-focused .cm-matchingBracket": { background: "var(--chosen)" },
  ".cm-tooltip": { background: "var(--surface)", border: "1px solid var(--edge)", boxShadow: "var(--shadow)" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul": { fontFamily: "var(--mono)", fontSize: "12px", maxHeight: "220px" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li": { padding: "3px 8px" },
  ".cm-tooltip-autocomplete ul li[aria-selected]": { background: "var(--chosen)", color: "var(--text)" },
  ".cm-completionMatchedText": { textDecoration: "none", color: "var(--accent)" },
  ".cm-completionDetail": { color: "var(--muted)", fontStyle: "normal", marginLeft: "16px" },
});

const colours = HighlightStyle.define(SYNTAX.map(({ tag, name }) => ({ tag, color: `var(--syntax-${name})` })));
const language = new Compartment();
/** Marks a change that the page made, and not the user. */
const fromPage = Annotation.define<boolean>();

// Left to itself, Chromium gives text typed over a selection an inline style, which the policy forbids.
const typingOver = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    if (inputType !== "insertText" || !data || view.state.selection.main.empty) return false;
    view.dispatch(insertBracket(view.state, data) ?? { ...view.state.replaceSelection(data), userEvent: "input.type" });
    return true;
  },
});

export interface EditorHandle {
  text(): string;
  /** The selected text, if there is any. */
  selection(): string;
  insert(text: string): void;
  replace(text: string): void;
  focus(): void;
}

interface Props {
  ref: Ref<EditorHandle>;
  /** Replaces the text whenever it is another object. */
  opening: { text: string };
  schema: Schema | undefined;
  onRun: () => void;
  onEscape: () => void;
  onChange: (text: string) => void;
}

function createEditor(holder: HTMLElement, on: Pick<Props, "onRun" | "onEscape" | "onChange">): EditorView {
  // In a shadow tree CodeMirror adopts its style sheet, where it would otherwise add a <style> that the policy forbids.
  const root = holder.shadowRoot ?? holder.attachShadow({ mode: "open" });
  const handled = (action: () => void) => () => {
    action();
    return true;
  };
  const keys = [
    {
      key: "Tab",
      run: (view: EditorView) =>
        acceptCompletion(view) || (moveCompletionSelection(true)(view) && acceptCompletion(view)),
    },
    { key: "Escape", run: handled(on.onEscape) },
  ];
  return new EditorView({
    root,
    parent: root,
    extensions: [
      Prec.highest(keymap.of([{ key: "Mod-Enter", run: handled(on.onRun) }])),
      keymap.of([...keys, ...closeBracketsKeymap, ...defaultKeymap, ...historyKeymap]),
      language.of(languageFor(undefined)),
      [history(), lineNumbers(), bracketMatching(), closeBrackets(), typingOver],
      // With a suggestion chosen from the start, Enter would take it in the place of a new line.
      autocompletion({ icons: false, selectOnOpen: false }),
      [look, syntaxHighlighting(colours), placeholder("SELECT …")],
      EditorView.contentAttributes.of({ "aria-label": "SQL" }),
      EditorView.updateListener.of(({ docChanged, transactions, state }) => {
        if (docChanged && !transactions.some((each) => each.annotation(fromPage))) on.onChange(state.doc.toString());
      }),
    ],
  });
}

function replaceText(view: EditorView | null, text: string, isFromPage: boolean): void {
  if (!view || view.state.doc.toString() === text) return;
  const insert = view.state.toText(text);
  const changes = { from: 0, to: view.state.doc.length, insert };
  view.dispatch({ changes, selection: { anchor: insert.length }, annotations: fromPage.of(isFromPage) });
}

export function Editor({ ref, opening, schema, ...handlers }: Props) {
  const holder = useRef<HTMLDivElement>(null);
  const editor = useRef<EditorView>(null);
  const onRun = useEffectEvent(handlers.onRun);
  const onEscape = useEffectEvent(handlers.onEscape);
  const onChange = useEffectEvent(handlers.onChange);

  useEffect(() => {
    if (!holder.current) return;
    const view = createEditor(holder.current, { onRun, onEscape, onChange });
    editor.current = view;
    return () => view.destroy();
  }, []);
  useEffect(() => replaceText(editor.current, opening.text, true), [opening]);
  useEffect(() => editor.current?.dispatch({ effects: language.reconfigure(languageFor(schema)) }), [schema]);
  useImperativeHandle(ref, () => ({
    text: () => editor.current?.state.doc.toString() ?? "",
    selection: () => {
      const state = editor.current?.state;
      return state?.sliceDoc(state.selection.main.from, state.selection.main.to) ?? "";
    },
    insert: (text) => {
      editor.current?.dispatch(editor.current.state.replaceSelection(text));
      editor.current?.focus();
    },
    replace: (text) => replaceText(editor.current, text, false),
    focus: () => editor.current?.focus(),
  }));

  return <div ref={holder} className="editor" />;
}
