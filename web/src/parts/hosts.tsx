// Ways to reach one host among many.
import { Fragment, type JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { Host, Report } from "../api";
import { onlyHost } from "../choice";
import { number } from "../format";
import { byNeed, toneOf } from "../health";
import { linkTo, useNavigation } from "../place";
import { Sign } from "./frame";

const MOST_NAMED = 12;

// For the parts that name hosts only where there is more than one.
export const severalHosts = ({ hosts }: Report): Host[] | undefined => (hosts.length > 1 ? hosts : undefined);

// It sets the filter to this host.
export function HostLink({ name }: { name: string }): JSX.Element {
  const { place } = useNavigation();
  return (
    <a class="host" href={linkTo({ ...place, host: onlyHost(name), gpus: [], job: "" })} title={`Show only ${name}`}>
      {name || "unnamed"}
    </a>
  );
}

// To the page of the host's own agent. The address comes from an input, so only http and https make a link.
export function AgentLink({ host }: { host?: Host }): JSX.Element | null {
  if (!host?.url || !/^https?:\/\//i.test(host.url)) {
    return null;
  }
  return (
    <a class="agent" href={host.url} rel="noreferrer">
      Page of {host.name}
    </a>
  );
}

// Those that are not healthy, gravest first.
export function UnhealthyHosts({ hosts }: { hosts: Host[] }): JSX.Element | null {
  const needy = useMemo(() => byNeed(hosts.filter((host) => host.verdict !== "healthy")), [hosts]);
  if (needy.length === 0) {
    return null;
  }
  return (
    <p class="needy">
      {needy.slice(0, MOST_NAMED).map(({ name = "", verdict }) => (
        <Fragment key={name}>
          <span title={verdict}>
            <Sign tone={toneOf(verdict)} /> <HostLink name={name} />
          </span>{" "}
        </Fragment>
      ))}
      {needy.length > MOST_NAMED && <span class="muted">and {number(needy.length - MOST_NAMED)} more</span>}
    </p>
  );
}

// Says so where a list of hosts is cut.
export function HostsLeftOut({ what, shown, all }: { what: string; shown: number; all: number }): JSX.Element | null {
  if (shown >= all) {
    return null;
  }
  return (
    <p class="muted small">
      {what} of {number(shown)} of {number(all)} hosts are shown, first those that need attention. Use the filter to see
      others.
    </p>
  );
}
