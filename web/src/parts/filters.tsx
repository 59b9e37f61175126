import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { gpuColour } from "../charts/colours";
import { inOrder, number } from "../format";
import { toggled, useNavigation } from "../place";

const MOST_CHIPS = 16;

function GpuFilter({ gpus }: { gpus: string[] }): JSX.Element {
  const { place, go } = useNavigation();
  const hasChipForEach = gpus.length <= MOST_CHIPS;
  // Where there are too many, only the chosen ones have a chip, and a menu adds others.
  const chips = [...new Set([...gpus.filter(() => hasChipForEach), ...place.gpus])];
  return (
    <>
      <span class="muted">GPU</span>
      {chips.map((gpu) => (
        <button
          key={gpu}
          class="chip"
          style={{ "--own": gpuColour(gpu) }}
          aria-label={`GPU ${gpu}`}
          aria-pressed={place.gpus.includes(gpu)}
          onClick={() => go({ gpus: toggled(place.gpus, gpu) })}
        >
          {gpu}
        </button>
      ))}
      {!hasChipForEach && (
        <select
          aria-label="Add a GPU"
          value=""
          onChange={(event) => go({ gpus: toggled(place.gpus, event.currentTarget.value) })}
        >
          <option value="">{place.gpus.length ? "Add" : "All"}</option>
          {gpus.map((gpu) => (
            <option key={gpu}>{gpu}</option>
          ))}
        </select>
      )}
    </>
  );
}

// A view leaves out the filters that it does not apply.
interface Props {
  hosts?: { shown: number; all: number };
  gpus?: string[];
  jobs?: string[];
}

export function Filters({ hosts, gpus, jobs }: Props): JSX.Element | null {
  const { place, go } = useNavigation();
  const chosen = [
    hosts && place.host && `hosts ${place.host}`,
    gpus && place.gpus.length > 0 && `GPU ${place.gpus.join(", ")}`,
    jobs && place.job,
  ].filter(Boolean);
  // A fleet has thousands. Preact skips elements that are the same objects as before.
  const jobOptions = useMemo(() => {
    if (!jobs) {
      return [];
    }
    return [...new Set([...jobs, place.job])]
      .filter(Boolean)
      .sort(inOrder.compare)
      .map((job) => (
        <option key={job} value={job}>
          {job}
        </option>
      ));
  }, [jobs, place.job]);
  const hasHosts = hosts !== undefined && (hosts.all > 1 || place.host !== "");
  if (!hasHosts && (gpus?.length ?? 0) < 2 && jobOptions.length < 2 && chosen.length === 0) {
    return null;
  }
  return (
    <>
      <div class="filters" role="group" aria-label="Filters">
        {hasHosts && (
          <input
            type="search"
            aria-label="Host"
            placeholder="Filter by host"
            value={place.host}
            onInput={(event) => go({ host: event.currentTarget.value }, true)}
          />
        )}
        {gpus && <GpuFilter gpus={gpus} />}
        {jobOptions.length > 0 && (
          <select aria-label="Job" value={place.job} onChange={(event) => go({ job: event.currentTarget.value })}>
            <option value="">All jobs</option>
            {jobOptions}
          </select>
        )}
        {hosts && hosts.shown < hosts.all && (
          <span class="muted">
            {number(hosts.shown)} of {number(hosts.all)} hosts
          </span>
        )}
        {chosen.length > 0 && <button onClick={() => go({ host: "", gpus: [], job: "" })}>Show all</button>}
      </div>
      {chosen.length > 0 && <p class="banner printed">A filter is set: {chosen.join("; ")}.</p>}
    </>
  );
}
