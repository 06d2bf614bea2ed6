"use strict";

for (const [id, isOpen] of [["unfold", true], ["fold", false]]) {
  document.getElementById(id).addEventListener("click", () => {
    for (const fold of document.querySelectorAll(".timeline details")) fold.open = isOpen;
  });
}
