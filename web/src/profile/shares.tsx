// A profile's figures.
import type { ComponentChildren, JSX } from "preact";
import type { CodeLocation, Profile } from "../api";
import { sentence } from "../format";
import { Panel } from "../parts/frame";
import { formatShare } from "./words";

const MOST_LOSSES = 12;

const PARTS = [
  { key: "compute_share", label: "Computing", colour: "--slice-compute" },
  { key: "comm_share", label: "Collectives alone", colour: "--slice-collectives" },
  { key: "copy_share", label: "Copies alone", colour: "--slice-copies" },
  { key: "idle_share", label: "Idle", colour: "--slice-not-computing" },
] as const;

interface Share {
  label: ComponentChildren;
  share: number;
  colour: string;
}

function Shares({ title, rows }: { title: string; rows: Share[] }): JSX.Element | null {
  if (rows.length === 0) {
    return null;
  }
  return (
    <table class="shares">
      <caption>{title}</caption>
      <tbody>
        {rows.map(({ label, share, colour }, at) => (
          <tr key={at}>
            <th scope="row">{label}</th>
            <td>
              <i style={{ width: `${100 * Math.min(share, 1)}%`, background: `var(${colour})` }} />
            </td>
            <td>{formatShare(share)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Place({ place, find }: { place: CodeLocation; find?: (text: string) => void }): JSX.Element {
  const words = `${place.file.split("/").at(-1) ?? ""}:${place.line} in ${place.function}`;
  if (!find) {
    return <>{words}</>;
  }
  return (
    <button
      class="place"
      title={`Search below for this place in ${place.file}`}
      onClick={() => find(`${place.file}(${place.line}): ${place.function}`)}
    >
      {words}
    </button>
  );
}

// `find` searches the flame graph and the timeline, where there is one.
export function ProfileShares({
  profile,
  find,
}: {
  profile: Profile;
  find?: (text: string) => void;
}): JSX.Element | null {
  const parts = PARTS.filter(({ key }) => key in profile).map(({ key, ...rest }) => ({
    ...rest,
    share: profile[key] ?? 0,
  }));
  const classes = Object.entries(profile.kernel_classes).map(([name, share]) => ({
    label: sentence(name),
    share,
    colour: "--slice-compute",
  }));
  const losses = profile.losses.slice(0, MOST_LOSSES).map(({ id, location, share }) => ({
    label: (
      <>
        <code>{id}</code> {location && <Place place={location} find={find} />}
      </>
    ),
    share,
    colour: "--slice-not-computing",
  }));
  if (parts.length + classes.length + losses.length === 0) {
    return null;
  }
  return (
    <Panel title="Where the time goes">
      <div class="share-tables">
        <Shares title="The GPU's time" rows={parts} />
        <Shares title="In kernels, by class" rows={classes} />
        <Shares title={profile.sampled ? "Lost in the whole run, by place" : "Lost, by place"} rows={losses} />
      </div>
      {profile.sampled && parts.length > 0 && (
        <p class="muted small">
          The GPU's time and the kernel classes come from the short recorded timeline, in which the profiler makes gaps
          longer than they really are.
        </p>
      )}
    </Panel>
  );
}
