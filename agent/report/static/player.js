// Plays every video of a player on one clock, and moves the plots' cursors with it.

const MOST_DRIFT = 0.12;

export function startPlayer(player) {
  const seconds = Number(player.dataset.seconds);
  const fps = Number(player.dataset.fps);
  const [leader, ...followers] = player.querySelectorAll("video");
  const scrubber = player.querySelector(".scrubber");
  const button = player.querySelector(".play");

  function show(frame) {
    scrubber.value = frame;
    const time = scrubber.value / fps;
    player.querySelector(".clock").textContent = `${time.toFixed(2)} s`;
    player.dispatchEvent(new CustomEvent("frame", { detail: time / seconds, bubbles: true }));
    for (const cursor of player.querySelectorAll(".now")) {
      for (const end of ["x1", "x2"]) cursor.setAttribute(end, `${(100 * time) / seconds}%`);
    }
  }

  function seek(frame) {
    // A little into the frame, since rounding can show the one before at its very start.
    for (const video of [leader, ...followers]) video.currentTime = (frame + 0.1) / fps;
    show(frame);
  }

  function follow() {
    if (leader.paused) return;
    for (const video of followers) {
      const drift = Math.abs(video.currentTime - leader.currentTime);
      if (drift > MOST_DRIFT && !video.seeking) video.currentTime = leader.currentTime;
    }
    show(Math.floor(leader.currentTime * fps));
    requestAnimationFrame(follow);
  }

  function play() {
    // A browser may refuse to play; the button then still says Play.
    for (const video of [leader, ...followers]) video.play().catch(() => {});
  }

  function pause() {
    for (const video of [leader, ...followers]) video.pause();
    seek(Number(scrubber.value));
  }

  for (const video of [leader, ...followers]) video.loop = true;
  leader.onplay = leader.onpause = () => {
    button.textContent = leader.paused ? "Play" : "Pause";
    follow();
  };
  button.onclick = () => (leader.paused ? play() : pause());
  scrubber.oninput = pause;
  return play;
}
