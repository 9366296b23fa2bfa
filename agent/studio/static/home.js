// Starting a run from a photo or from words, and the list of earlier runs.

import { get, post } from "./api.js";
import { keepUntilHeard } from "./chat.js";
import { $, badge, html, remembered, warn } from "./dom.js";

const PAGE = 24;
const address = (name) => `#${encodeURIComponent(name)}`;

// A photo that is dropped or pasted anywhere starts a new run.
export function acceptPhotos(studio) {
  async function upload(file) {
    if (!file || document.body.matches(".uploading")) return;
    if (file.size > studio.upload_mb * 1e6) {
      return warn(`${file.name} is larger than the limit of ${studio.upload_mb} MB. Save a smaller copy.`);
    }
    warn("");
    document.body.classList.add("uploading");
    try {
      const { name } = await post(`/photos?name=${encodeURIComponent(file.name)}`, file);
      location.hash = address(name);
    } catch (error) {
      warn(error.message);
      document.body.classList.remove("uploading");
    }
  }

  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    $("#drop").classList.add("over");
  });
  addEventListener("dragleave", () => $("#drop").classList.remove("over"));
  addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    $("#drop").classList.remove("over");
    upload(event.dataTransfer.files[0]);
  });
  addEventListener("paste", ({ clipboardData }) => clipboardData.getData("text") || upload(clipboardData.files[0]));
  $("#choose").onclick = () => $("#file").click();
  $("#file").onchange = ({ target }) => upload(target.files[0]).then(() => (target.value = ""));
  $("#example").onclick = async () => upload(new File([await (await fetch("/static/example.jpg")).blob()], "example"));
}

export async function showHome(studio) {
  $("#home").hidden = false;
  $("#limit").textContent = studio.upload_mb;
  $("#describe").hidden = !studio.director;
  const type = remembered($("#describe input"), "scene");
  $("#describe").onsubmit = async (event) => {
    event.preventDefault();
    const [button, text] = [$("#describe button"), $("#describe input").value];
    button.disabled = true;
    const { name } = await post("/runs", { text }).finally(() => (button.disabled = false));
    keepUntilHeard(name, text, 0);
    type("");
    location.hash = address(name);
  };
  await showRuns();
}

// The search, the list's length and the scroll are kept, so that coming back finds the same place.
async function showRuns() {
  const place = JSON.parse(sessionStorage.place ?? null) ?? { search: "", count: PAGE, scroll: 0 };
  let latest;

  async function list(changes) {
    sessionStorage.place = JSON.stringify(Object.assign(place, changes));
    const asked = (latest = get(`/runs?${new URLSearchParams({ search: place.search, count: place.count })}`));
    const { runs, more } = await asked;
    if (asked !== latest) return;
    $("#runs").replaceChildren(...runs.map(card));
    $("#earlier").hidden = !runs.length && !place.search;
    $("#more").hidden = !more;
  }

  $("#search").value = place.search;
  $("#search").oninput = ({ target }) => list({ search: target.value, count: PAGE });
  $("#more").onclick = () => list({ count: $("#runs").children.length + PAGE });
  $("#runs").onclick = () => void (sessionStorage.place = JSON.stringify({ ...place, scroll: scrollY }));
  await list();
  history.scrollRestoration = "manual";
  scrollTo(0, place.scroll);
}

function card({ name, title, about, picture, status, changed }) {
  const date = new Date(changed * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const link = html(
    "a",
    { class: "card", href: address(name) },
    picture ? html("img", { src: picture, alt: "", loading: "lazy" }) : html("span", { class: "blank" }),
    html("b", { title: name }, title || name),
    about && html("span", { class: "line" }, about),
    html("span", { class: "row quiet" }, badge(status), date),
  );
  return html("li", {}, link);
}
