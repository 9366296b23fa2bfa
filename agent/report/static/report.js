// Follows player.js in the report's one script.

document.querySelectorAll(".player").forEach(startPlayer);

document.addEventListener("click", ({ target }) => {
  if (target.matches(".step img")) target.closest(".body").classList.toggle("enlarged");
});
