import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Analysis } from "../api";
import { FlameGraph } from "./flame_graph";
import { ProfileShares } from "./shares";
import { TraceTimeline } from "./trace_timeline";

// All that is shown of a trace or of sampled stacks. One search serves all of it.
export function ProfilePanels({ report }: { report: Analysis }): JSX.Element {
  const [text, set] = useState("");
  const { profile, views } = report;
  const search = { text, set };
  const suspect = report.findings.find((finding) => finding.ranks?.length)?.ranks?.[0];
  return (
    <>
      {profile && <ProfileShares profile={profile} find={(views?.flame ?? views?.timeline) && set} />}
      {views?.flame && <FlameGraph data={views.flame} search={search} />}
      {views?.timeline && <TraceTimeline data={views.timeline} search={search} suspect={suspect} />}
      {profile && !views && (
        <p class="banner">
          This trace is too large to draw here. For its flame graph and timeline, run{" "}
          <code>gpusleuth analyze FILE --report trace.html</code>.
        </p>
      )}
    </>
  );
}
