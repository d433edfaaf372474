"use strict";
// Whatever is too wide for the screen says so, and fades at the edge that hides some of it.
for (const box of document.querySelectorAll(".scroll")) {
  const mark = () => {
    const hidden = box.scrollWidth - box.clientWidth;
    box.parentNode.classList.toggle("overflows", hidden > 1);
    box.parentNode.classList.toggle("more", hidden - box.scrollLeft > 1);
  };
  box.addEventListener("scroll", mark);
  new ResizeObserver(mark).observe(box);
}
