// Starting a run from a photo or from words, and the list of earlier runs.

import { get, post, request } from "./api.js";
import { $, badge, html, warn } from "./dom.js";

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
      const response = await request("/photos", { method: "POST", body: file });
      location.hash = address((await response.json()).name);
    } catch (error) {
      warn(`${file.name}: ${error.message}`);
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
  $("#describe").onsubmit = async (event) => {
    event.preventDefault();
    const button = $("#describe button");
    button.disabled = true;
    const started = post("/runs", { text: event.target.elements.text.value });
    location.hash = address((await started.finally(() => (button.disabled = false))).name);
  };
  $("#more").onclick = listMore;
  await listMore();
}

async function listMore() {
  const { runs, more } = await get(`/runs?skip=${$("#runs").children.length}`);
  $("#runs").append(...runs.map(card));
  $("#earlier").hidden = !$("#runs").children.length;
  $("#more").hidden = !more;
}

function card({ name, title, picture, status, changed }) {
  const date = new Date(changed * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const link = html(
    "a",
    { class: "card", href: address(name) },
    picture ? html("img", { src: picture, alt: "", loading: "lazy" }) : html("span", { class: "blank" }),
    html("b", {}, title || name),
    html("span", { class: "row quiet" }, badge(status), date),
  );
  return html("li", {}, link);
}
