import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { type Analysis, fetchJson, messageOf, HttpError, type Report } from "../api";
import { Panel } from "../parts/frame";
import { Diagnosis } from "./diagnosis";

const TOO_LARGE = 413;
const BUSY = 503;

function explain(error: unknown): string {
  if (!(error instanceof HttpError)) {
    return `The agent did not answer: ${messageOf(error)}`;
  }
  switch (error.status) {
    case TOO_LARGE:
      return `That is too large for the agent. ${error.message} Run gpusleuth doctor on the file instead.`;
    case BUSY:
      return `The agent is busy. ${error.message}`;
    default:
      return `It could not be judged: ${error.message}`;
  }
}

// It is hidden and not removed, so that a look at the node loses no text.
export function Paste({ hidden }: { hidden: boolean }): JSX.Element {
  const box = useRef<HTMLTextAreaElement>(null);
  const chooser = useRef<HTMLInputElement>(null);
  const asked = useRef(0);
  const [state, setState] = useState<{ report?: Report | Analysis; file?: string; error?: string; busy?: boolean }>({});
  const refuse = (error: string): void => {
    ++asked.current;
    setState({ error });
  };
  const judge = (content: string | File, file?: string): void => {
    const turn = ++asked.current;
    const settle = (outcome: typeof state): void => setState((old) => (turn === asked.current ? outcome : old));
    setState({ busy: true, file });
    fetchJson<Report | Analysis>("doctor", 60000, new Blob([content])).then(
      (report) => settle({ report, file }),
      (error: unknown) => settle({ error: explain(error), file }),
    );
  };
  const judgeText = (): void => {
    const text = box.current?.value ?? "";
    if (text.trim()) {
      judge(text);
    } else {
      refuse("Paste some output first.");
    }
  };
  // As bytes, since a bundle, a recording or a log in UTF-16 would not survive as text.
  const judgeFiles = (files?: FileList | null): void => {
    const [file, another] = files ?? [];
    if (another) {
      refuse("The box takes one file at a time. For several, run gpusleuth doctor on them.");
    } else if (file) {
      judge(file, file.name);
    }
  };
  const onDrag = (event: DragEvent): void => {
    if (event.dataTransfer?.types.includes("Files")) {
      event.preventDefault();
      if (event.type === "drop") {
        judgeFiles(event.dataTransfer.files);
      }
    }
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      judgeText();
    }
  };
  return (
    <div class="stack" hidden={hidden} onDragOver={onDrag} onDrop={onDrag}>
      <Panel title="Paste output">
        <p class="muted">
          Paste output from any machine, in any mix: dmesg, nvidia-smi, amd-smi, lspci, ibstat, nccl-tests, NCCL logs,
          sar, tables of readings and more. Or drop a file here, which may also be gzip, a bundle or a recording. It
          goes only to this agent, which keeps none of it.
        </p>
        <textarea
          ref={box}
          rows={12}
          wrap="off"
          spellcheck={false}
          aria-label="Output to judge"
          placeholder="$ sudo dmesg | grep -i xid"
          onKeyDown={onKeyDown}
        />
        <div class="controls">
          <button class="primary" title="Ctrl+Enter" onClick={judgeText}>
            {state.busy ? "Judging…" : "Judge"}
          </button>
          <span class="muted small">Ctrl+Enter</span>
          <button onClick={() => chooser.current?.click()}>Choose a file</button>
          <input
            ref={chooser}
            type="file"
            hidden
            onChange={({ currentTarget }) => {
              judgeFiles(currentTarget.files);
              // So that the same file can be chosen again.
              currentTarget.value = "";
            }}
          />
        </div>
      </Panel>
      {state.file && <h2 class="part">{state.file}</h2>}
      {state.error && (
        <p class="banner bad" role="alert">
          {state.error}
        </p>
      )}
      {state.report && <Diagnosis report={state.report} />}
    </div>
  );
}
