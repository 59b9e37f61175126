import { type JSX, render } from "preact";
import "uplot/dist/uPlot.min.css";
import type { Saved } from "./api";
import { NavigationContext, useRootNavigation } from "./place";
import "./styles/base.css";
import "./styles/parts.css";
import "./styles/charts.css";
import "./styles/fleet.css";
import "./styles/profile.css";
import "./styles/print.css";
import { LivePage } from "./views/live";
import { SavedPage } from "./views/saved";

// A report has its data inside. An agent's live page has none.
const embedded = document.getElementById("data")?.textContent;
const saved = embedded && (JSON.parse(embedded) as Saved);

function Page(): JSX.Element {
  const navigation = useRootNavigation();
  // Before the charts draw, since they read their colours from the style.
  document.documentElement.dataset.theme = navigation.theme;
  return (
    <NavigationContext.Provider value={navigation}>
      {saved ? <SavedPage data={saved} /> : <LivePage />}
    </NavigationContext.Provider>
  );
}

render(<Page />, document.getElementById("page") ?? document.body);
